#include "gate/run_summary.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "common/model/results.h"

namespace gpugate {

void RunSummariser::Add(const v1::Trial& trial) {
  *summary_.mutable_gpus() = trial.gpus();
  if (!summary_.has_start_time() && trial.has_start_time())
    *summary_.mutable_start_time() = trial.start_time();
  for (const v1::Measurement& measurement : trial.measurements()) {
    Attempts& attempts =
        attempts_[{IndexOf(measurement.benchmark()), PlaceIndexOf(measurement, trial)}];
    if (measurement.status() == v1::STATUS_OK) {
      attempts.medians.emplace_back(Median(measurement.samples()), measurement.conditions());
      attempts.limit = measurement.limit();
    } else if (IsFailure(measurement.status()) && attempts.failure.empty()) {
      attempts.failure =
          absl::StrCat(StatusName(measurement.status()), measurement.message().empty() ? "" : ": ",
                       measurement.message());
    }
  }
}

v1::RunSummary RunSummariser::Finish() && {
  for (auto& [key, attempts] : attempts_) {
    v1::RunSummary::Result& result = *summary_.add_results();
    result.set_benchmark(key.first);
    result.set_place(key.second);
    result.set_failure(attempts.failure);
    auto& medians = attempts.medians;
    if (medians.empty()) continue;
    std::ranges::sort(medians, {}, [](const auto& trial) { return trial.first; });
    const size_t count = medians.size();
    result.set_trials(static_cast<int>(count));
    result.set_median(std::midpoint(medians[(count - 1) / 2].first, medians[count / 2].first));
    result.set_lowest(medians.front().first);
    result.set_highest(medians.back().first);
    result.set_limit(attempts.limit);
    v1::Conditions& conditions = medians[count / 2].second;
    conditions.clear_timeline();
    conditions.clear_host_paces();
    if (conditions.ByteSizeLong() > 0) *result.mutable_conditions() = std::move(conditions);
  }
  return std::move(summary_);
}

int RunSummariser::IndexOf(const v1::Benchmark& benchmark) {
  const auto [entry, is_new] =
      benchmarks_.try_emplace(ComparisonKey(benchmark), summary_.benchmarks_size());
  if (is_new) *summary_.add_benchmarks() = benchmark;
  return entry->second;
}

int RunSummariser::PlaceIndexOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  std::vector<std::string> gpus(measurement.gpus().begin(), measurement.gpus().end());
  std::ranges::sort(gpus);
  const auto [entry, is_new] = places_.try_emplace(std::move(gpus), summary_.places_size());
  if (!is_new) return entry->second;
  v1::RunSummary::Place& place = *summary_.add_places();
  place.set_model(ModelOf(measurement, trial));
  place.mutable_gpus()->Assign(entry->first.begin(), entry->first.end());
  if (measurement.gpus_size() == trial.ranks_size()) {
    std::set<std::string> partners;
    for (const v1::Rank& rank : trial.ranks()) partners.insert(rank.node());
    partners.erase(trial.node());
    place.mutable_partners()->Assign(partners.begin(), partners.end());
  }
  return entry->second;
}

std::string ComparisonKey(const v1::Benchmark& benchmark) {
  return absl::StrCat(benchmark.name(), "\n", benchmark.unit(), "\n", benchmark.revision(), "\n",
                      benchmark.better());
}

double LeastHostSlowdown(const v1::Benchmark& benchmark) {
  constexpr double kLeast = 0.1;
  const bool is_transfer = benchmark.name().starts_with("transfer/");
  return std::max(kLeast, benchmark.tolerance() / (is_transfer ? 2 : 1));
}

}  // namespace gpugate
