#include "gate/side.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "common/base/median.h"
#include "common/base/timestamps.h"
#include "common/model/results.h"
#include "common/model/suites.h"
#include "common/model/units.h"

namespace gpugate {
namespace {

double Sign(const v1::Benchmark& benchmark) {
  return benchmark.better() == v1::BETTER_HIGHER ? -1 : 1;
}

void AddTo(ConditionsSeen& seen, const v1::Conditions& now) {
  seen.sm_clock.Add(now.sm_clock_mhz());
  seen.counted_sm_clock.Add(now.counted_sm_clock_mhz());
  seen.memory_clock.Add(now.memory_clock_mhz());
  seen.pcie_width = std::max(seen.pcie_width, now.pcie_width());
  seen.throttle_reasons.insert(now.throttle_reasons().begin(), now.throttle_reasons().end());
  seen.transports.insert(now.transports().begin(), now.transports().end());
}

// Takes out of each sample the part that the host's pace beside it explains.
double CostAtStandardPace(const v1::Measurement& measurement, double raw_cost, HostPace& pace) {
  constexpr double kStandardPace = 20e-6;  // Any would do, since it cancels in a comparison.
  const v1::Conditions& conditions = measurement.conditions();
  if (conditions.host_paces_size() != measurement.samples_size()) return raw_cost;
  std::vector<double> costs(measurement.samples_size());
  for (int i = 0; i < measurement.samples_size(); ++i) {
    costs[i] = CostOf(measurement.samples(i), measurement.benchmark()) -
               (conditions.pace_exponent() * std::log(conditions.host_paces(i) / kStandardPace));
  }
  const double cost = Median(costs);
  const std::vector<double> paces(conditions.host_paces().begin(), conditions.host_paces().end());
  pace.Add(Median(paces), raw_cost - cost);
  return cost;
}

PairHalf HalfOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  PairHalf half = {.pair = trial.pair(),
                   .run = trial.run(),
                   .tolerance = measurement.conditions().paired_tolerance()};
  for (const double sample : measurement.samples())
    half.costs.push_back(CostOf(sample, measurement.benchmark()));
  return half;
}

void AddTo(Series& series, const v1::Measurement& measurement, const v1::Trial& trial) {
  const int run = trial.run();
  const v1::Benchmark& benchmark = measurement.benchmark();
  if (series.attempts == 0 || !SameRevision(series.benchmark, benchmark)) {
    if (series.failures == 0) series = {};
    series.benchmark = benchmark;
    series.observations.clear();
    series.pace = {};
    series.halves.clear();
  }
  ++series.attempts;
  if (measurement.status() == v1::STATUS_OK) {
    const auto& samples = measurement.samples();
    const double cost = CostOf(samples.size() == 1 ? samples[0] : Median(samples), benchmark);
    series.observations.reserve(kDefaultTrials);
    series.observations.push_back(
        {.run = run,
         .counted_clock_mhz = measurement.conditions().counted_sm_clock_mhz(),
         .cost = CostAtStandardPace(measurement, cost, series.pace)});
    if (trial.pair() != 0) series.halves.push_back(HalfOf(measurement, trial));
    if (measurement.has_conditions()) AddTo(series.conditions, measurement.conditions());
    return;
  }
  if (series.failures == 0) {
    series.status = measurement.status();
    series.message = measurement.message();
  }
  if (!IsFailure(measurement.status())) return;
  ++series.failures;
  if (std::ranges::count(series.failed_runs, run) == 0) series.failed_runs.push_back(run);
}

}  // namespace

void HostPace::Add(double seconds, double cost_taken_out) {
  log_sum_ += static_cast<float>(std::log(seconds));
  cost_sum_ += static_cast<float>(cost_taken_out);
  ++trials_;
}

void Side::Add(const v1::Trial& trial) {
  NodeState& node = nodes_[trial.node()];
  node.stack = trial.stack();
  node.gpus.assign(trial.gpus().begin(), trial.gpus().end());
  node.doctor_errors.assign(trial.doctor_errors().begin(), trial.doctor_errors().end());
  node.notes.insert(trial.notes().begin(), trial.notes().end());
  for (const auto& [library, version] : trial.workload_libraries())
    node.workload_libraries[library] = version;
  node.time = FromTimestamp(trial.start_time());
  std::vector<v1::Gpu>& fewest = node.fewest_gpus.try_emplace(trial.run(), node.gpus).first->second;
  if (node.gpus.size() < fewest.size()) fewest = node.gpus;
  // A trial has few places, and a fleet has many.
  std::vector<std::pair<const v1::Measurement*, PlaceResults*>> seen;
  for (const v1::Measurement& measurement : trial.measurements()) {
    const auto known = std::ranges::find_if(std::views::reverse(seen), [&](const auto& entry) {
      return std::ranges::equal(entry.first->gpus(), measurement.gpus());
    });
    PlaceResults* results =
        known != seen.rend() ? known->second
                             : seen.emplace_back(&measurement, &PlaceOf(measurement, trial)).second;
    AddTo(results->series[measurement.benchmark().name()], measurement, trial);
  }
  for (const v1::Output& output : trial.outputs()) AddOutput(output, trial.node());
}

void Side::AddOutput(const v1::Output& output, const std::string& node) {
  Place place = {.node = node, .gpus = {output.gpus().begin(), output.gpus().end()}};
  std::ranges::sort(place.gpus);
  const auto results = places_.find(place);
  if (results == places_.end()) return;
  auto& known = results->second.outputs[output.benchmark()];
  const auto same = std::ranges::find(known, output.digest(), &v1::Output::digest);
  auto shared = same == known.end() ? std::make_shared<const v1::Output>(output) : *same;
  known.push_back(std::move(shared));
}

Side::PlaceResults& Side::PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  Place place = {.node = trial.node(),
                 .gpus = {measurement.gpus().begin(), measurement.gpus().end()}};
  std::ranges::sort(place.gpus);
  const auto [entry, is_new] = places_.try_emplace(std::move(place));
  PlaceResults& results = entry->second;
  if (is_new) results.model = ModelOf(measurement, trial);
  if (measurement.gpus_size() > 1 && measurement.gpus_size() == trial.ranks_size())
    results.ranks.assign(trial.ranks().begin(), trial.ranks().end());
  return results;
}

const v1::Gpu* Side::NodeState::FindGpu(const std::string& uuid) const {
  const auto gpu = std::ranges::find(gpus, uuid, &v1::Gpu::uuid);
  return gpu == gpus.end() ? nullptr : &*gpu;
}

void Side::Forget(const std::string& node) {
  nodes_.erase(node);
  std::erase_if(places_, [&](const auto& place) { return place.first.node == node; });
}

const Series* Side::Find(const Place& place, const std::string& benchmark) const {
  const auto results = places_.find(place);
  return results == places_.end() ? nullptr : results->second.Find(benchmark);
}

const Series* Side::PlaceResults::Find(const std::string& benchmark) const {
  const auto found = series.find(benchmark);
  return found == series.end() ? nullptr : &found->second;
}

bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b) {
  // What was imported as "tokens/sec" is now read as "tokens/s".
  const auto is_spelling_of = [](const std::string& unit, const std::string& base) {
    const Unit parsed = ParseUnit(unit);
    return parsed.base == base && parsed.factor == 1;
  };
  return a.revision() == b.revision() && a.better() == b.better() &&
         (a.unit() == b.unit() || is_spelling_of(a.unit(), b.unit()));
}

double CostOf(double value, const v1::Benchmark& benchmark) {
  return IsJudgedByDifference(benchmark) ? value : Sign(benchmark) * std::log(value);
}

double ValueOf(double cost, const v1::Benchmark& benchmark) {
  return IsJudgedByDifference(benchmark) ? cost : std::exp(Sign(benchmark) * cost);
}

}  // namespace gpugate
