#include "gate/run_summary.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/model/results.h"
#include "common/model/revisions.h"
#include "common/model/suites.h"

namespace gpugate {

void RunSummariser::AddFacts(const v1::Trial& trial) {
  *summary_.mutable_gpus() = trial.gpus();
  if (!summary_.has_start_time() && trial.has_start_time())
    *summary_.mutable_start_time() = trial.start_time();
}

void RunSummariser::Add(const v1::Trial& trial) {
  AddFacts(trial);
  for (const v1::Measurement& measurement : trial.measurements())
    Add(AttemptOf(measurements_.emplace_back(measurement)), IndexOf(measurement.benchmark()),
        PlaceIndexOf(measurement, trial));
}

void RunSummariser::Add(const TrialSummary& trial) {
  AddFacts(trial.trial);
  const TrialLayout& layout = *layouts_.emplace_back(trial.layout);
  std::vector<int> benchmarks;
  benchmarks.reserve(layout.kinds.size());
  for (const v1::Measurement& kind : layout.kinds) benchmarks.push_back(IndexOf(kind.benchmark()));
  std::vector<int> places;
  places.reserve(trial.places.size());
  for (const v1::Measurement& place : trial.places)
    places.push_back(PlaceIndexOf(place, trial.trial));
  for (size_t i = 0; i < layout.slots.size(); ++i) {
    Attempt attempt = trial.attempts[i];
    if (attempt.details != attempt.kind)
      attempt.details = &measurements_.emplace_back(*attempt.details);
    Add(attempt, benchmarks[layout.slots[i].kind], places[layout.slots[i].place]);
  }
}

void RunSummariser::Add(Attempt attempt, int benchmark, int place) {
  attempts_.resize(summary_.benchmarks_size());
  Attempts& attempts = attempts_[benchmark][place];
  const v1::Status status = attempt.kind->status();
  if (status == v1::STATUS_OK) {
    attempts.measured.reserve(kDefaultTrials);
    attempts.measured.push_back(attempt);
  } else if (IsFailure(status) && attempts.failure.empty()) {
    const std::string& message = attempt.details->message();
    attempts.failure = absl::StrCat(StatusName(status), message.empty() ? "" : ": ", message);
  }
}

v1::RunSummary RunSummariser::Finish() && {
  for (int benchmark = 0; benchmark < std::ssize(attempts_); ++benchmark) {
    for (auto& [place, attempts] : attempts_[benchmark]) {
      v1::RunSummary::Result& result = *summary_.add_results();
      result.set_benchmark(benchmark);
      result.set_place(place);
      result.set_failure(attempts.failure);
      std::vector<Attempt>& measured = attempts.measured;
      if (measured.empty()) continue;
      result.set_limit(measured.back().kind->limit());
      std::ranges::sort(measured, {}, &Attempt::median);
      const size_t count = measured.size();
      result.set_trials(static_cast<int>(count));
      result.set_median(
          std::midpoint(measured[(count - 1) / 2].median, measured[count / 2].median));
      result.set_lowest(measured.front().median);
      result.set_highest(measured.back().median);
      if (v1::Conditions conditions = ConditionsOf(measured[count / 2]);
          conditions.ByteSizeLong() > 0)
        *result.mutable_conditions() = std::move(conditions);
    }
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
  return absl::StrCat(benchmark.name(), "\n", benchmark.unit(), "\n", RevisionOfSamples(benchmark),
                      "\n", benchmark.better());
}

double LeastHostSlowdown(const v1::Benchmark& benchmark) {
  constexpr double kLeast = 0.1;
  const bool is_transfer = benchmark.name().starts_with("transfer/");
  return std::max(kLeast, benchmark.tolerance() / (is_transfer ? 2 : 1));
}

}  // namespace gpugate
