#include "gate/controls.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/base/phrases.h"
#include "common/model/node_facts.h"
#include "gate/waivers.h"

namespace gpugate {
namespace {

constexpr size_t kFewestControlNodes = 2;

// A host-bound benchmark's own tolerance is wide only because hosts drift. Controls show that
// drift, so against them this share of the tolerance is enough.
constexpr double kControlledShare = 0.3;
constexpr double kLargestIgnoredDrift = 0.05;
// Fewer say too little of the spread between nodes.
constexpr double kLeastFreedom = 4;

bool KeptItsStack(const Side& before, const Side& after, const std::string& node) {
  const auto then = before.nodes().find(node);
  return then != before.nodes().end() &&
         IsSameStack(then->second.stack, after.nodes().at(node).stack);
}

bool IsUsable(const Series* series, const v1::Benchmark& benchmark) {
  return series != nullptr && series->failures == 0 &&
         series->observations.size() >= kFewestTrials &&
         SameRevision(*series->benchmark, benchmark);
}

double LeastSpreadOf(const v1::Benchmark& benchmark) {
  return benchmark.bound() == v1::BOUND_HOST ? kLeastHostSpread : kLeastGpuSpread;
}

Estimate DescribeSlowdowns(const google::protobuf::RepeatedField<double>& slowdowns) {
  std::vector<double> shifts(slowdowns.size());
  std::ranges::transform(slowdowns, shifts.begin(),
                         [](double slowdown) { return std::log1p(slowdown); });
  return DescribeSample(shifts);
}

// One wave's nodes less their controls. Its precision is `weight` times that of a single node.
struct Difference {
  double value = 0;
  double weight = 0;
};

Difference DifferenceIn(const v1::Comparison& wave) {
  return {
      .value = DescribeSlowdowns(wave.node_slowdowns()).value -
               DescribeSlowdowns(wave.control_slowdowns()).value,
      .weight = 1 / ((1.0 / wave.node_slowdowns_size()) + (1.0 / wave.control_slowdowns_size()))};
}

// With the spread between nodes pooled over all of `waves`: a two-sample t-test with them as
// blocks.
Estimate WithPooledSpread(const Difference& difference,
                          const std::vector<const v1::Comparison*>& waves, double least_spread) {
  double squares = 0;
  double freedom = 0;
  for (const v1::Comparison* wave : waves) {
    for (const auto* slowdowns : {&wave->node_slowdowns(), &wave->control_slowdowns()}) {
      const Estimate group = DescribeSlowdowns(*slowdowns);
      squares += group.variance * group.degrees_of_freedom;
      freedom += group.degrees_of_freedom;
    }
  }
  return {.value = difference.value,
          .variance = std::max(squares / freedom, least_spread * least_spread) / difference.weight,
          .degrees_of_freedom = freedom};
}

bool HadControls(const v1::Comparison& comparison) {
  return !comparison.node_slowdowns().empty() && !comparison.control_slowdowns().empty();
}

// `wave`, then the earlier ones of its cohort.
std::vector<const v1::Comparison*> WavesOf(const Cohort& cohort, const v1::Comparison& wave,
                                           std::span<const v1::Comparison> earlier) {
  std::vector<const v1::Comparison*> waves = {&wave};
  for (const v1::Comparison& other : earlier) {
    if (HadControls(other) && other.subject().model() == cohort.model &&
        other.benchmark().name() == cohort.benchmark.name() &&
        SameRevision(other.benchmark(), cohort.benchmark)) {
      waves.push_back(&other);
    }
  }
  return waves;
}

std::string DriverIn(const v1::Stack& stack) {
  return stack.versions().contains("driver") ? stack.versions().at("driver") : "";
}

void SayDrifts(v1::Verdict& verdict) {
  std::map<std::string, double> drifts;  // The largest, by benchmark.
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (!comparison.has_drift()) continue;
    double& largest = drifts[comparison.benchmark().name()];
    if (std::abs(comparison.drift()) > std::abs(largest)) largest = comparison.drift();
  }
  if (drifts.empty()) return;
  std::vector<std::string> names;
  names.reserve(drifts.size());
  for (const auto& [name, drift] : drifts)
    names.push_back(absl::StrCat(name, " (", FormatChange(drift), ")"));
  *verdict.add_caveats() = MakeRemark(
      "drift", absl::StrCat("The controls changed in the same time, and that was taken out: ",
                            FormatFirst(names), "."));
}

}  // namespace

Drift MeasureDrift(const Cohort& cohort, const Side& after) {
  if (!cohort.sides->controls || cohort.peers) return {};
  const Side& before = cohort.sides->controls->baseline;
  std::map<std::string_view, std::vector<Estimate>> gpus;  // By node.
  for (const auto& [place, results] : after.places()) {
    if (results.model != cohort.model) continue;
    const Series* then = before.Find(place, cohort.benchmark.name());
    const Series* now = after.Find(place, cohort.benchmark.name());
    if (IsUsable(then, cohort.benchmark) && IsUsable(now, cohort.benchmark) &&
        KeptItsStack(before, after, place.node)) {
      gpus[place.node].push_back(EstimateShift(then->observations.All(), now->observations.All(),
                                               LeastSpreadOf(cohort.benchmark)));
    }
  }
  if (gpus.size() < kFewestControlNodes) return {};
  Drift drift;
  std::vector<Estimate> nodes;
  for (const auto& [node, shifts] : gpus)
    drift.nodes.push_back(nodes.emplace_back(AverageWithinNode(shifts)).value);

  // Their disagreement always counts, so that one control with a trouble of its own excuses
  // nothing.
  Estimate shift = AverageAcrossNodes(nodes);
  if (!IsTrimmed(nodes.size())) {
    Estimate between = DescribeSample(drift.nodes);
    between.variance /= static_cast<double>(nodes.size());
    shift = std::ranges::max(shift, between, {}, &Estimate::variance);
  }
  // Taking out what may be noise adds it to every comparison. That pays only where the nodes
  // themselves are far noisier than the mean of many controls.
  const bool is_clear = shift.Low(kRisk) > 0 || shift.High(kRisk) < 0;
  const bool pays = cohort.benchmark.bound() == v1::BOUND_HOST && IsTrimmed(nodes.size());
  const double least = std::min(std::log1p(cohort.benchmark.tolerance()) / 3, kLargestIgnoredDrift);
  if ((is_clear || pays) && std::abs(shift.value) > least) drift.shift = shift;
  return drift;
}

const Side* ControlsBeside(const Cohort& cohort, int run) {
  if (!cohort.sides->controls) return nullptr;
  const std::map<int, Side>& rechecks = cohort.sides->controls->rechecks;
  const auto later = rechecks.lower_bound(run);
  return later == rechecks.begin() ? nullptr : &std::prev(later)->second;
}

SeriesObservations::List WithoutDrift(SeriesObservations::List trials, const Estimate& drift) {
  for (Observation& trial : trials) trial.cost -= drift.value;
  return trials;
}

std::optional<Estimate> ShiftAgainstControls(const Cohort& cohort,
                                             std::span<const v1::Comparison> earlier,
                                             const v1::Comparison& wave) {
  if (!HadControls(wave)) return std::nullopt;
  const Estimate shift = WithPooledSpread(DifferenceIn(wave), WavesOf(cohort, wave, earlier),
                                          LeastSpreadOf(cohort.benchmark));
  return shift.degrees_of_freedom < kLeastFreedom ? std::nullopt : std::optional(shift);
}

void JudgeAcrossWaves(const Cohort& cohort, std::span<const v1::Comparison> earlier, size_t cohorts,
                      v1::Comparison& model) {
  if (!HadControls(model) || model.assessment() == v1::ASSESSMENT_REGRESSED) return;
  const std::vector<const v1::Comparison*> waves = WavesOf(cohort, model, earlier);
  Difference total;
  int nodes = 0;
  for (const v1::Comparison* wave : waves) {
    const Difference difference = DifferenceIn(*wave);
    total.value += difference.weight * difference.value;
    total.weight += difference.weight;
    nodes += wave->node_slowdowns_size();
  }
  total.value /= total.weight;
  const Estimate shift = WithPooledSpread(total, waves, LeastSpreadOf(cohort.benchmark));
  if (shift.degrees_of_freedom < kLeastFreedom) return;

  const bool tightened = cohort.benchmark.bound() == v1::BOUND_HOST && !cohort.has_chosen_tolerance;
  const double tolerance = cohort.benchmark.tolerance() * (tightened ? kControlledShare : 1);
  // Every wave is another look at the same question, and the first few matter, so they share the
  // risk.
  const double low = shift.Low(kRisk / 3 / static_cast<double>(cohorts));
  const auto is_past = [&](double limit) {
    return shift.value > limit && low > (tightened ? 0 : limit);
  };
  if (!is_past(std::log1p(tolerance))) return;

  const bool waived = cohort.waiver != nullptr && !is_past(CeilingOf(*cohort.waiver));
  model.set_assessment(waived ? v1::ASSESSMENT_WAIVED : v1::ASSESSMENT_REGRESSED);
  if (waived) model.set_waiver(ExcuseOf(*cohort.waiver));
  model.mutable_benchmark()->set_tolerance(tolerance);
  model.mutable_subject()->clear_node();
  model.mutable_subject()->clear_gpus();
  model.set_nodes(nodes);
  model.set_slowdown(std::expm1(shift.value));
  model.set_slowdown_low(std::expm1(shift.Low(kRisk)));
  model.set_slowdown_high(std::expm1(shift.High(kRisk)));
  model.set_candidate(
      ValueOf(CostOf(model.baseline(), cohort.benchmark) + shift.value, cohort.benchmark));
}

void DescribeControls(const Evidence& evidence, v1::Verdict& verdict) {
  std::set<std::string> controls;
  std::set<std::string> uncontrolled;  // Models.
  bool upgraded = false;
  for (const auto& [stack, sides] : evidence.stacks) {
    if (!sides.controls || sides.baseline.nodes().empty()) continue;
    for (const auto& [place, results] : sides.candidate.places()) {
      if (!place.gpus.empty()) uncontrolled.insert(results.model);
    }
    const std::string old_driver = DriverIn(sides.baseline.nodes().begin()->second.stack);
    for (const auto& [place, results] : sides.controls->candidate.places()) {
      if (!KeptItsStack(sides.controls->baseline, sides.controls->candidate, place.node)) continue;
      controls.insert(place.node);
      for (const v1::Rank& rank : results.ranks) controls.insert(rank.node());
      upgraded |= DriverIn(sides.controls->candidate.nodes().at(place.node).stack) != old_driver;
    }
  }
  bool any_served = false;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (!HadControls(comparison)) continue;
    uncontrolled.erase(comparison.subject().model());
    any_served = true;
  }
  verdict.set_controls(any_served ? static_cast<int>(controls.size()) : 0);
  SayDrifts(verdict);
  if (upgraded && any_served) {
    *verdict.add_caveats() = MakeRemark("upgraded_controls",
                                        "Too few idle like nodes were left on the old driver, so "
                                        "nodes that had passed on the new one served as controls.");
  }
  if (uncontrolled.empty()) return;
  *verdict.add_caveats() = MakeRemark(
      "no_controls", absl::StrCat("There were no controls for ", FormatSome(uncontrolled),
                                  ": too few like nodes were idle and unchanged, so a drift of the "
                                  "whole fleet would be taken for the driver's doing."));
}

}  // namespace gpugate
