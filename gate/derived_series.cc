#include "gate/derived_series.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/base/median.h"

namespace gpugate {
namespace {

const PairHalf* PartnerOf(const PairHalf& half, const Series* series) {
  if (series == nullptr) return nullptr;
  const auto partner = std::ranges::find(series->extras->halves, half.pair, &PairHalf::pair);
  return partner == series->extras->halves.end() ? nullptr : &*partner;
}

// Samples that were taken in turns met the same host, however that changed during the trial.
double DifferenceWithin(const PairHalf& before, const PairHalf& after) {
  if (after.tolerance == 0 || before.costs.size() != after.costs.size())
    return Median(after.costs) - Median(before.costs);
  std::vector<double> differences(after.costs.size());
  std::ranges::transform(after.costs, before.costs, differences.begin(), std::minus());
  return Median(differences);
}

Series& Derive(const Series& series, Cohort& cohort) {
  return *cohort.derived.emplace_back(std::make_shared<Series>(series));
}

std::vector<const Series*> LooksAt(const Pair& pair, const Cohort& cohort) {
  std::vector<const Series*> looks = {pair.candidate};
  for (const Side& look : cohort.sides->rechecks) {
    const Series* fresh = look.Find(*pair.place, cohort.benchmark.name());
    if (fresh != nullptr && SameRevision(*fresh->benchmark, cohort.benchmark))
      looks.push_back(fresh);
  }
  return looks;
}

void JoinLooks(Pair& pair, Cohort& cohort) {
  Series& all = Derive(*pair.candidate, cohort);
  all.observations = {};
  for (const Series* look : LooksAt(pair, cohort)) {
    for (const Observation& trial : look->observations.All()) all.observations.Add(trial);
  }
  pair.candidate = &all;
}

// Returns the tolerance that holds for all of the pairs.
double LineUpPairs(Pair& pair, Cohort& cohort) {
  const Series* later_partners =
      cohort.sides->recheck_partners.Find(*pair.place, cohort.benchmark.name());
  Series& before = Derive({.benchmark = pair.baseline->benchmark}, cohort);
  Series& after = Derive({.benchmark = pair.candidate->benchmark}, cohort);
  double tolerance = 0;
  for (const Series* look : LooksAt(pair, cohort)) {
    for (const PairHalf& half : look->extras->halves) {
      const PairHalf* partner =
          PartnerOf(half, look == pair.candidate ? pair.baseline : later_partners);
      if (partner == nullptr) continue;
      const double cost = Median(partner->costs);
      before.observations.Add({.run = half.run, .cost = cost});
      after.observations.Add({.run = half.run, .cost = cost + DifferenceWithin(*partner, half)});
      tolerance = std::max(
          tolerance, partner->tolerance > 0 ? partner->tolerance : cohort.benchmark.tolerance());
    }
  }
  pair.baseline = &before;
  pair.candidate = &after;
  return tolerance;
}

// A file may have lost its record of the host's pace. The other side's is then taken for both.
void AssumeOnePace(Pair& pair, Cohort& cohort) {
  Series& before = Derive(*pair.baseline, cohort);
  for (Observation& trial : std::exchange(before.observations, {}).All()) {
    trial.cost += before.pace.cost() - pair.candidate->pace.cost();
    before.observations.Add(trial);
  }
  before.pace = pair.candidate->pace;
  pair.baseline = &before;
}

}  // namespace

bool WereMadeTogether(const Series& baseline, const Series& candidate) {
  return candidate.extras->halves.size() == candidate.observations.size() &&
         std::ranges::count_if(candidate.extras->halves, [&](const PairHalf& half) {
           return PartnerOf(half, &baseline) != nullptr;
         }) >= kFewestTrials;
}

void DeriveSeries(Cohort& cohort) {
  if (cohort.peers) return;
  double paired_tolerance = 0;
  for (Pair& pair : cohort.pairs) {
    if (cohort.paired) {
      paired_tolerance = std::max(paired_tolerance, LineUpPairs(pair, cohort));
      continue;
    }
    if (cohort.sequential) JoinLooks(pair, cohort);
    if (pair.baseline->pace.known() != pair.candidate->pace.known()) AssumeOnePace(pair, cohort);
  }
  if (cohort.paired) cohort.benchmark.set_tolerance(paired_tolerance);
}

}  // namespace gpugate
