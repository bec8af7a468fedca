#include "gate/changes.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/median.h"
#include "common/base/text.h"
#include "common/model/results.h"
#include "gate/side.h"

namespace gpugate {
namespace {

bool IsLongEnough(const std::vector<double>& costs) {
  return std::ssize(costs) >= kFewestRunsForChanges;
}

bool HasChanged(const Lineage& lineage, int after, int up_to) {
  return std::ranges::any_of(std::span(lineage.runs).subspan(after + 1, up_to - after),
                             [](const Lineage::Run& run) { return !run.changes.empty(); });
}

double LeastShift(const v1::Benchmark& benchmark) {
  constexpr double kLeast = 0.02;
  return std::log1p(benchmark.bound() == v1::BOUND_HOST
                        ? LeastHostSlowdown(benchmark)
                        : std::max(kLeast, benchmark.tolerance() / 2));
}

}  // namespace

void ChangeFinder::AddNode(const std::string& node, const std::vector<SummarisedRun>& runs,
                           const std::vector<v1::StackRecord>& records) {
  size_t longest = 0;
  for (const std::vector<const SummarisedRun*>& members : SplitIntoLineages(runs)) {
    if (!period_.Contains(members.back()->set.time)) continue;
    longest = std::max(longest, members.size());
    if (std::ssize(members) >= kFewestRunsForChanges)
      AddLineage(members, lineages_.emplace_back(DescribeLineage(members, records)));
  }
  if (longest == 0) {
    gaps_["there is no run in that time"].push_back(node);
  } else if (longest < kFewestRunsForChanges) {
    gaps_[absl::StrCat("too short a history: ", Counted(longest, "run"), " of one suite, and ",
                       kFewestRunsForChanges, " are needed")]
        .push_back(node);
  } else {
    nodes_.insert(node);
  }
}

void ChangeFinder::AddLineage(const std::vector<const SummarisedRun*>& runs,
                              const Lineage& lineage) {
  // Both are numbered as they are first seen, so that no result needs a string to find its track.
  absl::flat_hash_map<std::string, int> place_ids;
  absl::flat_hash_map<std::string, int> benchmark_ids;
  absl::flat_hash_map<std::pair<int, int>, std::pair<Track*, const v1::Benchmark*>> tracks;
  const auto ids_of = [](const auto& items, auto& ids, const auto& key_of) {
    std::vector<int> numbers;
    numbers.reserve(items.size());
    for (const auto& item : items)
      numbers.push_back(ids.try_emplace(key_of(item), ids.size()).first->second);
    return numbers;
  };
  for (int position = 0; position < std::ssize(runs); ++position) {
    const v1::RunSummary& summary = runs[position]->summary;
    for (const auto& [component, version] : runs[position]->set.stack->versions())
      libraries_.insert(component);
    const std::vector<int> places = ids_of(summary.places(), place_ids, [](const auto& place) {
      return absl::StrJoin(place.gpus(), "+");
    });
    const std::vector<int> benchmarks = ids_of(summary.benchmarks(), benchmark_ids, ComparisonKey);
    for (const v1::RunSummary::Result& result : summary.results()) {
      auto& [track, benchmark] = tracks[{places[result.place()], benchmarks[result.benchmark()]}];
      if (track == nullptr) {
        const v1::RunSummary::Place& place = summary.places(result.place());
        const v1::Benchmark& own = summary.benchmarks(result.benchmark());
        TrackFamily& family = families_[{place.model(), ComparisonKey(own)}];
        if (family.tracks.empty()) family.benchmark = own;
        benchmark = &family.benchmark;
        track = &family.tracks.emplace_back(&lineage, place.gpus_size() == 1 ? place.gpus(0) : "");
      }
      Extend(*track, *benchmark, position, result);
    }
  }
}

void ChangeFinder::Extend(Track& track, const v1::Benchmark& benchmark, int position,
                          const v1::RunSummary::Result& result) {
  if (result.trials() > 0 && !IsJudgedByDifference(benchmark)) {
    track.changed.push_back(!track.runs.empty() &&
                            HasChanged(*track.lineage, track.runs.back(), position));
    track.runs.push_back(position);
    track.costs.push_back(CostOf(result.median(), benchmark));
  }
  const bool failed = !result.failure().empty();
  if (failed && !track.failing && position > 0) {
    shifts_.push_back({.kind = v1::ResultChange::KIND_FAILURE,
                       .lineage = track.lineage,
                       .last_before = position - 1,
                       .first = position,
                       .gpu = track.gpu,
                       .benchmark = &benchmark});
  }
  track.failing = failed;
}

// One track is too short to show how it behaves, but a fleet's are alike.
SeriesNoise ChangeFinder::NoiseOf(const TrackFamily& family) {
  constexpr double kFalseLevels = 0.01;  // That blips in a row may be expected to make.
  constexpr int kLongestRunOfBlips = 8;
  const v1::Benchmark& benchmark = family.benchmark;
  SeriesNoise noise = {.least = LeastShift(benchmark)};
  std::vector<double> spreads;
  std::vector<double> blips;
  double runs = 0;
  for (const Track& track : family.tracks) {
    if (!IsLongEnough(track.costs)) continue;
    spreads.push_back(SpreadBetweenRuns(track.costs));
    for (const double blip : BlipsIn(track.costs, track.changed, noise.least))
      blips.push_back(blip);
    runs += static_cast<double>(track.costs.size());
  }
  if (spreads.empty()) return noise;
  noise.spread = std::max(Median(spreads),
                          benchmark.bound() == v1::BOUND_HOST ? kLeastHostSpread : kLeastGpuSpread);
  noise.glaring = std::max(3 * noise.least, blips.empty() ? 0 : 2 * Median(blips));
  // One blip says nothing of how often they come.
  const double blip_rate = (static_cast<double>(blips.size()) - 1) / runs;
  while (blip_rate > 0 && noise.shortest_level < kLongestRunOfBlips &&
         runs * std::pow(blip_rate, noise.shortest_level) > kFalseLevels) {
    ++noise.shortest_level;
  }
  return noise;
}

void ChangeFinder::FindShifts(const Track& track, const v1::Benchmark& benchmark,
                              SeriesNoise noise) {
  constexpr size_t kRunsForOwnSpread = 12;
  if (track.costs.size() >= kRunsForOwnSpread)
    noise.spread = std::max(noise.spread, SpreadBetweenRuns(track.costs));
  const auto add = [&](v1::ResultChange::Kind kind, const Step& step) {
    shifts_.push_back({.kind = kind,
                       .lineage = track.lineage,
                       .last_before = track.runs[std::max(step.first - 1, 0)],
                       .first = track.runs[step.first],
                       .is_latest = step.first + 1 == std::ssize(track.runs),
                       .gpu = track.gpu,
                       .benchmark = &benchmark,
                       .before = step.before,
                       .after = step.after});
  };
  const std::vector<Step> steps = FindSteps(track.costs, track.changed, noise);
  for (const Step& step : steps) add(v1::ResultChange::KIND_STEP, step);
  if (const std::optional<Step> creep = FindCreep(track.costs, steps, noise))
    add(v1::ResultChange::KIND_CREEP, *creep);
}

v1::FindChangesResponse ChangeFinder::Finish() && {
  v1::FindChangesResponse response;
  std::set<std::string> unexercised = std::move(libraries_);
  for (const char* driver : {"driver", "libcuda", "ptxjit"}) unexercised.erase(driver);
  std::set<std::string_view> judged;
  for (const auto& [key, family] : families_) {
    const SeriesNoise noise = NoiseOf(family);
    for (const Track& track : family.tracks) {
      if (!IsLongEnough(track.costs)) continue;
      FindShifts(track, family.benchmark, noise);
      response.set_series(response.series() + 1);
      judged.insert(track.lineage->node);
      unexercised.erase(family.benchmark.component());
    }
  }
  response.set_nodes(static_cast<int>(judged.size()));
  for (const std::string& node : nodes_) {
    if (judged.contains(node)) continue;
    gaps_[absl::StrCat("too short a history: no benchmark has the ", kFewestRunsForChanges,
                       " results that are needed")]
        .push_back(node);
  }
  ExplainShifts(shifts_, lineages_, unexercised, period_, response);
  for (const auto& [reason, nodes] : gaps_) {
    v1::Gap& gap = *response.add_gaps();
    gap.set_reason(reason);
    gap.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  }
  return response;
}

}  // namespace gpugate
