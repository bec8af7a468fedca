#include "gate/side.h"

#include <algorithm>
#include <ranges>

#include "common/base/timestamps.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

PairHalf HalfOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  PairHalf half = {.pair = trial.pair(),
                   .run = trial.run(),
                   .tolerance = measurement.conditions().paired_tolerance()};
  for (const double sample : measurement.samples())
    half.costs.push_back(CostOf(sample, measurement.benchmark()));
  return half;
}

}  // namespace

void Side::AddNodeState(const v1::Trial& trial) {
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
  for (const v1::CorrectedErrors& errors : trial.corrected_errors()) {
    // One error in a short trial is no rate.
    node.corrected_errors.emplace_back(
        errors, static_cast<double>(errors.count()) / std::max(1.0, trial.watched_seconds()));
  }
}

void Side::Add(const v1::Trial& trial) {
  AddNodeState(trial);
  // A trial has few places, and a fleet has many.
  std::vector<std::pair<const v1::Measurement*, PlaceResults*>> seen;
  for (const v1::Measurement& measurement : trial.measurements()) {
    const auto known = std::ranges::find_if(std::views::reverse(seen), [&](const auto& entry) {
      return std::ranges::equal(entry.first->gpus(), measurement.gpus());
    });
    PlaceResults* results =
        known != seen.rend() ? known->second
                             : seen.emplace_back(&measurement, &PlaceOf(measurement, trial)).second;
    const v1::Benchmark& benchmark = measurement.benchmark();
    Series& series = results->series.FindOrAdd(benchmark.name());
    const bool goes_on = series.attempts > 0 && SameRevision(*series.benchmark, benchmark);
    series.Add(AttemptOf(measurement), goes_on ? series.benchmark : Keep(benchmark), trial.run());
    if (trial.pair() != 0 && measurement.status() == v1::STATUS_OK)
      series.extras.Mutable().halves.push_back(HalfOf(measurement, trial));
    ShareExtras(series);
  }
  for (const v1::Output& output : trial.outputs()) AddOutput(output, trial.node());
}

void Side::Add(const TrialSummary& summary) {
  const v1::Trial& trial = summary.trial;
  const TrialLayout& layout = *summary.layout;
  AddNodeState(trial);
  owners_.insert(summary.layout);
  std::vector<PlaceResults*> results(summary.places.size());
  for (size_t i = 0; i < summary.attempts.size(); ++i) {
    const Attempt& attempt = summary.attempts[i];
    const auto [kind, place, number] = layout.slots[i];
    if (results[place] == nullptr) results[place] = &PlaceOf(summary.places[place], trial);
    const v1::Benchmark& benchmark = attempt.kind->benchmark();
    Series& series =
        results[place]->series.FindOrAdd(benchmark.name(), layout.places[place].benchmarks, number);
    series.Add(attempt, &benchmark, trial.run());
    ShareExtras(series);
  }
  for (const v1::Output& output : trial.outputs()) AddOutput(output, trial.node());
}

const v1::Benchmark* Side::Keep(const v1::Benchmark& benchmark) {
  const v1::Benchmark*& kept = benchmarks_[benchmark.name()];
  if (kept == nullptr || kept->SerializeAsString() != benchmark.SerializeAsString()) {
    const auto copy = std::make_shared<const v1::Benchmark>(benchmark);
    owners_.insert(copy);
    kept = copy.get();
  }
  return kept;
}

// One series after another has the same transports, or was skipped for the same reason.
void Side::ShareExtras(Series& series) {
  if (series.attempts > 1 || series.extras.IsSharedWith({})) return;
  if (*series.extras != *last_extras_) last_extras_ = series.extras;
  series.extras = last_extras_;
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
  const auto [entry, is_new] =
      places_.try_emplace(std::move(place), PlaceResults{.series = SeriesByName(memory_)});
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

void Side::Merge(Side other) {
  places_.merge(other.places_);
  nodes_.merge(other.nodes_);
  owners_.merge(other.owners_);
}

void Side::Forget(const std::string& node) {
  nodes_.erase(node);
  std::erase_if(places_, [&](const auto& place) { return place.first.node == node; });
}

const Side::PlaceResults* Side::Find(const Place& place) const {
  const auto results = places_.find(place);
  return results == places_.end() ? nullptr : &results->second;
}

const Series* Side::Find(const Place& place, const std::string& benchmark) const {
  const PlaceResults* results = Find(place);
  return results == nullptr ? nullptr : results->Find(benchmark);
}

}  // namespace gpugate
