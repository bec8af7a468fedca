#include "gate/explain.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/parallel.h"
#include "common/base/phrases.h"
#include "common/base/text.h"
#include "common/model/results.h"
#include "common/model/units.h"
#include "gate/judge.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

// Its time has tracked the cost of a launch with r = 0.8.
constexpr const char* kHostGauge = "host/memory/copy";
constexpr double kBusierHost = 0.10;
constexpr double kSlowerClock = 0.01;

class Changes {
 public:
  void Add(const std::string& name, const std::string& before, const std::string& after,
           const std::string& node) {
    if (before != after) nodes_[{name, before, after}].insert(node);
  }

  void Merge(Changes& other) {
    for (auto& [key, nodes] : other.nodes_) nodes_[key].merge(nodes);
  }

  void ReportTo(v1::Verdict& verdict) const {
    for (const auto& [key, nodes] : nodes_) {
      v1::Change& change = *verdict.add_other_changes();
      change.set_name(std::get<0>(key));
      change.set_baseline(std::get<1>(key));
      change.set_candidate(std::get<2>(key));
      change.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    }
  }

 private:
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::string>> nodes_;
};

void CompareGpus(const std::string& node, const Side::NodeState& before,
                 const Side::NodeState& after, Changes& changes) {
  const auto power = [](const v1::Gpu& gpu) {
    return gpu.has_power_limit_watts() ? absl::StrCat(gpu.power_limit_watts(), " W") : "";
  };
  const auto ecc = [](const v1::Gpu& gpu) { return gpu.ecc_enabled() ? "on" : "off"; };
  for (const v1::Gpu& now : after.gpus) {
    const auto old = std::ranges::find(before.gpus, now.uuid(), &v1::Gpu::uuid);
    if (old == before.gpus.end()) continue;
    changes.Add("power limit", power(*old), power(now), node);
    changes.Add("PCIe link", old->pcie_link(), now.pcie_link(), node);
    changes.Add("VBIOS", old->vbios(), now.vbios(), node);
    if (old->has_ecc_enabled() && now.has_ecc_enabled())
      changes.Add("ECC", ecc(*old), ecc(now), node);
  }
}

// The inventory has what a link can do, which stays the same when it trains down.
void CompareLinksUnderLoad(const Sides& sides, Changes& changes) {
  const std::string transfer = "transfer/h2d/pinned";
  for (const auto& [place, results] : sides.candidate.places()) {
    const Series* before = sides.baseline.Find(place, transfer);
    const Series* after = sides.candidate.Find(place, transfer);
    if (before == nullptr || after == nullptr || before->conditions.pcie_width == 0 ||
        after->conditions.pcie_width == 0)
      continue;
    changes.Add("PCIe width under load", absl::StrCat("x", before->conditions.pcie_width),
                absl::StrCat("x", after->conditions.pcie_width), place.node);
  }
}

void CompareHosts(const std::string& node, const Sides& sides, Changes& changes) {
  const Series* before = sides.baseline.Find({.node = node}, kHostGauge);
  const Series* after = sides.candidate.Find({.node = node}, kHostGauge);
  if (before == nullptr || after == nullptr || before->observations.empty() ||
      after->observations.empty())
    return;
  const double old = TrimmedMean(before->observations.All());
  const double now = TrimmedMean(after->observations.All());
  const auto shown = [&](double cost) {
    return FormatValue(ValueOf(cost, *after->benchmark), after->benchmark->unit());
  };
  if (now - old > std::log1p(kBusierHost))
    changes.Add(absl::StrCat("a busier host (", kHostGauge, ")"), shown(old), shown(now), node);
}

// Clocks wander, so they are worth a line only where they could explain a slowdown.
void CompareConditions(const std::string& benchmark, const std::string& node, const Series* before,
                       const Series* after, Changes& changes) {
  if (before == nullptr || after == nullptr) return;
  for (const auto& [name, clock] :
       {std::pair("SM clock", &ConditionsSeen::sm_clock),
        std::pair("counted SM clock", &ConditionsSeen::counted_sm_clock),
        std::pair("memory clock", &ConditionsSeen::memory_clock)}) {
    const double old = (before->conditions.*clock).megahertz();
    const double now = (after->conditions.*clock).megahertz();
    if (now > 0 && now < old * (1 - kSlowerClock)) {
      changes.Add(absl::StrCat(name, " during ", benchmark), absl::StrFormat("%.0f MHz", old),
                  absl::StrFormat("%.0f MHz", now), node);
    }
  }
  const std::set<std::string>& known = before->extras->throttle_reasons;
  const std::set<std::string>& seen = after->extras->throttle_reasons;
  const bool driver_was_read = before->conditions.sm_clock.megahertz() > 0 || !known.empty();
  if (!driver_was_read || std::ranges::includes(known, seen)) return;
  changes.Add("throttling during " + benchmark, absl::StrJoin(known, ", "),
              absl::StrJoin(seen, ", "), node);
}

// A gate that fails on every GPU has far more comparisons than places.
class PlaceCache {
 public:
  explicit PlaceCache(const Evidence& evidence) : evidence_(evidence) {}

  // In the baseline and the candidate. Either may be null.
  std::pair<const Series*, const Series*> Find(const v1::Subject& subject,
                                               const std::string& benchmark) {
    const auto [entry, is_new] = known_.try_emplace(
        Key(subject.stack(), subject.node(), {subject.gpus().begin(), subject.gpus().end()}));
    auto& [before, after] = entry->second;
    if (is_new) {
      const Sides& sides = evidence_.stacks.at(subject.stack());
      const Place place = {subject.node(), {subject.gpus().begin(), subject.gpus().end()}};
      before = sides.baseline.Find(place);
      after = sides.candidate.Find(place);
    }
    if (before == nullptr || after == nullptr) return {};
    return {before->Find(benchmark), after->Find(benchmark)};
  }

 private:
  using Key =
      std::tuple<std::string_view, std::string_view, absl::InlinedVector<std::string_view, 1>>;

  const Evidence& evidence_;
  absl::flat_hash_map<Key, std::pair<const Side::PlaceResults*, const Side::PlaceResults*>> known_;
};

std::string AdviceFor(const v1::Remark& gap) {
  if (gap.kind() == "too_few_trials") return "Measure with more trials; eight a side is usual.";
  if (gap.kind() == "no_baseline")
    return "Measure these GPUs, or others of their model, on a stack that you trust, and accept "
           "that as their baseline.";
  if (gap.kind() == "libcuda_behind")
    return "Take the compat folder off the library path, or out of the image, and measure again.";
  if (gap.kind() == "no_gpu") return "Measure nodes that have GPUs, on both sides.";
  if (gap.kind() == "nothing_compared") return "Run the same benchmarks on both sides.";
  if (gap.kind() == "floor_unchecked")
    return "Correct the floor's benchmark or unit, or measure that benchmark.";
  if (gap.kind() == "offline")
    return "Bring the nodes that are offline back, or leave them out with --nodes.";
  if (gap.kind() == "stale" || gap.kind() == "unfinished_run")
    return "Measure these nodes again, as they are now, and let the run finish.";
  if (gap.kind() == "runs_disagree")
    return "Find out why that run was slow. If the stack was not the cause, dismiss the run.";
  if (gap.kind() == "failed_stack")
    return "If you trust this stack, make it the baseline yourself, with gpugate check --accept or "
           "gpugate baseline accept.";
  if (gap.kind() == "hidden_gpu") return "Measure with every GPU of the baseline visible.";
  if (gap.kind() == "size_changed")
    return "Free the GPU's memory and measure again, or list the benchmark under not_required in a "
           "policy.";
  if (gap.kind() == "floor") return "Measure again: the interval still includes the floor.";
  if (gap.kind() == "no_candidate")
    return "Measure these nodes on the candidate, or judge only the others, with --nodes.";
  return "Measure what is missing on the candidate, or list it under not_required in a policy.";
}

// Then no number of trials can tell which side of it the slowdown is on.
bool SitsOnTolerance(const v1::Comparison& comparison) {
  const double tolerance = comparison.benchmark().tolerance();
  return std::abs(comparison.slowdown() - tolerance) < tolerance / 5 &&
         comparison.slowdown_low() > tolerance / 3;
}

// It is past the tolerance and has not failed, and the pace has moved it by more than a tolerance.
bool MayBeTheHostsPace(const v1::Comparison& comparison) {
  const double tolerance = comparison.benchmark().tolerance();
  return comparison.has_raw_slowdown() && comparison.slowdown() > tolerance &&
         std::abs(comparison.raw_slowdown() - comparison.slowdown()) > tolerance;
}

std::string AdviceForSequential(const v1::Comparison& comparison) {
  if (comparison.candidate_trials() < kFewestSequentialTrialsToPass)
    return absl::StrCat("A pass needs ", kFewestSequentialTrialsToPass,
                        " trials on each side; measure more.");
  // The interval that decides is wider than the one that is shown, since it allows for every look.
  constexpr double kWidening = 1.7;
  const double smallest_seen = kWidening * (comparison.slowdown_high() - comparison.slowdown());
  const double fitting =
      std::ceil(100 * (std::max(comparison.slowdown(), 0.0) + smallest_seen)) / 100;
  return absl::StrCat(comparison.benchmark().name(), ": with this noise, the smallest change that ",
                      Counted(comparison.candidate_trials(), "trial"), " could show is ",
                      FormatChange(smallest_seen), "; measure more, or set a tolerance of ",
                      FormatTolerance(fitting), " in a policy.");
}

}  // namespace

void ListFaceValues(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  const auto excess = [](const v1::Comparison& one) {
    return one.slowdown() / (one.benchmark().tolerance() + 1e-9);
  };
  std::map<std::string, v1::Comparison> worst;
  for (const v1::Remark& gap : verdict.missing_evidence()) {
    if (gap.kind() != "too_few_trials") continue;
    const v1::Subject& subject = gap.subject();
    const Sides& sides = evidence.stacks.at(subject.stack());
    const Place place = {subject.node(), {subject.gpus().begin(), subject.gpus().end()}};
    const Series* before = sides.baseline.Find(place, gap.benchmark());
    if (before == nullptr || before->observations.empty() ||
        IsJudgedByDifference(*before->benchmark))
      continue;
    const Series& after = *sides.candidate.Find(place, gap.benchmark());
    const double old = TrimmedMean(before->observations.All()) + before->pace.cost();
    const double now = TrimmedMean(after.observations.All()) + after.pace.cost();
    v1::Comparison one;
    *one.mutable_benchmark() = *before->benchmark;
    one.mutable_benchmark()->set_tolerance(
        ToleranceFor(policy, *before->benchmark, subject.model()));
    *one.mutable_subject() = subject;
    one.set_baseline(ValueOf(old, *before->benchmark));
    one.set_candidate(ValueOf(now, *before->benchmark));
    one.set_slowdown(std::expm1(now - old));
    v1::Comparison& kept = worst.try_emplace(gap.benchmark(), one).first->second;
    if (excess(one) > excess(kept)) kept = one;
  }
  if (worst.empty()) return;
  auto& slower = *verdict.mutable_face_values();
  std::vector<std::string> tolerated;
  for (const auto& [name, one] : worst) {
    if (excess(one) > 1) *slower.Add() = one;
    if (excess(one) <= 1 && one.slowdown() > kWorthSaying)
      tolerated.push_back(absl::StrCat(name, " (", FormatChange(one.slowdown()), ")"));
  }
  std::ranges::stable_sort(slower, std::greater(), excess);
  verdict.add_advice(absl::StrCat("At face value, the tolerance is exceeded in ", slower.size(),
                                  " of ", Counted(worst.size(), "benchmark"),
                                  slower.empty() ? "." : ", worst first:"));
  constexpr int kMostShown = 10;
  for (const v1::Comparison& one : slower | std::views::take(kMostShown)) {
    const v1::Benchmark& benchmark = one.benchmark();
    verdict.add_advice(absl::StrCat(benchmark.name(), ": ", FormatChange(one.slowdown()), ", from ",
                                    FormatValue(one.baseline(), benchmark.unit()), " to ",
                                    FormatValue(one.candidate(), benchmark.unit()), " (tolerance ",
                                    FormatTolerance(benchmark.tolerance()), ")"));
  }
  if (!tolerated.empty())
    verdict.add_advice(
        "Slower too, but inside the tolerance: " + FormatFirst(tolerated, kMostShown) + ".");
}

void ListOtherChanges(const Evidence& evidence,
                      const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                      v1::Verdict& verdict) {
  Changes changes;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [node, after] : sides.candidate.nodes()) {
      const auto before = sides.baseline.nodes().find(node);
      if (before == sides.baseline.nodes().end()) continue;
      CompareGpus(node, before->second, after, changes);
      CompareHosts(node, sides, changes);
    }
    CompareLinksUnderLoad(sides, changes);
  }
  constexpr int kComparisonsForAThread = 50'000;
  std::vector<Changes> shares(std::min(1 + (comparisons.size() / kComparisonsForAThread), 4));
  ParallelFor(shares.size(), shares.size(), [&](size_t share) {
    PlaceCache places(evidence);
    const auto start_of = [&](size_t i) {
      return static_cast<int>(comparisons.size() * i / shares.size());
    };
    for (int i = start_of(share); i < start_of(share + 1); ++i) {
      const v1::Comparison& comparison = comparisons[i];
      if (comparison.assessment() < v1::ASSESSMENT_SUSPECT) continue;
      const std::string& benchmark = comparison.benchmark().name();
      const auto [before, after] = places.Find(comparison.subject(), benchmark);
      CompareConditions(benchmark, comparison.subject().node(), before, after, shares[share]);
    }
  });
  for (Changes& share : shares) changes.Merge(share);
  changes.ReportTo(verdict);
}

void Advise(v1::Verdict& verdict) {
  if (verdict.outcome() != v1::OUTCOME_INCONCLUSIVE) return;
  std::set<std::string> advice;
  for (const v1::Remark& gap : verdict.missing_evidence()) advice.insert(AdviceFor(gap));
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != v1::ASSESSMENT_SUSPECT) continue;
    const std::string& name = comparison.benchmark().name();
    if (comparison.intermittent()) {
      advice.insert(name +
                    ": some trials are far slower than the rest, which they were not before; look "
                    "for throttling or another job, and otherwise suspect the stack.");
    } else if (comparison.stray_trials() == 1 && !comparison.rechecked()) {
      advice.insert(
          name +
          ": one trial was far slower than the rest; measure again to see whether that recurs.");
    } else if (!comparison.waiver().empty()) {
      advice.insert(
          name + ": the slowdown may be past its waiver's ceiling; measure again, or raise up_to.");
    } else if (comparison.against_model()) {
      advice.insert(name +
                    ": the spread between GPUs, or their trials' noise, is the limit; give each "
                    "GPU a baseline of its own, with enough trials.");
    } else if (comparison.clock_stepped()) {
      advice.insert(name +
                    ": the GPU's clock fell as it does after heavy work; measure again once it has "
                    "idled for a few minutes, and if it is still low, suspect the stack.");
    } else if (MayBeTheHostsPace(comparison)) {
      advice.insert(name +
                    ": the host ran at another pace, which may account for the slowdown; measure "
                    "again when it is as busy as it was for the baseline.");
    } else if (SitsOnTolerance(comparison)) {
      advice.insert(absl::StrCat(name, ": the slowdown sits on its tolerance of ",
                                 FormatTolerance(comparison.benchmark().tolerance()),
                                 ", so more trials will hardly settle it; decide whether that much "
                                 "is acceptable, and set the tolerance in a policy."));
    } else if (comparison.sequential()) {
      advice.insert(AdviceForSequential(comparison));
    } else if (comparison.baseline_limited()) {
      advice.insert(absl::StrCat(
          name, ": the baseline, of ", Counted(comparison.baseline_trials(), "trial"),
          ", is too thin or noisy for any candidate to settle this; measure it again with more."));
    } else if (comparison.trials_to_settle() > 0) {
      advice.insert(absl::StrCat(name, ": about ", comparison.trials_to_settle(),
                                 " candidate trials should settle it."));
    } else if (comparison.nodes() == 1) {
      advice.insert(name +
                    ": the slowdown is too close to the tolerance for this noise; measure both "
                    "sides with many more trials, or set its tolerance in a policy.");
    }
  }
  verdict.mutable_advice()->Add(advice.begin(), advice.end());
}

}  // namespace gpugate
