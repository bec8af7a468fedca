#include "gate/policy.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/timestamps.h"
#include "common/model/patterns.h"
#include "common/model/results.h"
#include "common/model/units.h"
#include "gate/pairing.h"
#include "gate/pooling.h"
#include "gate/waivers.h"

namespace gpugate {
namespace {

// Calls `visit(stack, place, model, series)` for each candidate series that `target` matches, and
// returns whether any of those calls did.
bool VisitMatches(const Evidence& evidence, const v1::Target& target, const auto& visit) {
  bool any = false;
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      for (const auto& [name, series] : results.series) {
        if (Matches(target, name, results.model, place.node))
          any |= visit(stack, place, results.model, series);
      }
    }
  }
  return any;
}

void Note(const v1::Target& target, std::string_view message, v1::Verdict& verdict) {
  verdict.add_policy_notes(absl::StrCat(target.origin(), ": ", message));
}

// Returns whether it matches anything.
bool NoteIfUnmatched(const Evidence& evidence, const v1::Target& target, v1::Verdict& verdict) {
  if (VisitMatches(evidence, target, [](const auto&...) { return true; })) return true;
  std::string patterns;
  for (const std::string& pattern : {target.benchmark(), target.model(), target.node()}) {
    if (!pattern.empty())
      absl::StrAppend(&patterns, patterns.empty() ? "\"" : " on \"", pattern, "\"");
  }
  Note(target, patterns + " matches nothing that was measured", verdict);
  return false;
}

// One policy serves every suite and model, so a floor for another of them is no mistake.
bool IsMeantForOthers(const Evidence& evidence, const v1::Target& target) {
  const auto any = [&](const v1::Target& wanted, const auto& holds) {
    return VisitMatches(evidence, wanted,
                        [&](const auto&, const auto&, const auto&, const Series& series) {
                          return holds(series.benchmark->name());
                        });
  };
  v1::Target its_model;
  its_model.set_model(target.model());
  return !any(its_model, [](const std::string& name) { return !name.starts_with("host/"); }) ||
         std::ranges::any_of(evidence.other_benchmarks, [&](const std::string& name) {
           return MatchesBenchmark(target.benchmark(), name);
         });
}

void ApplyFloor(const Evidence& evidence, const Policy& policy, const v1::Floor& floor,
                v1::Verdict& verdict) {
  const auto check = [&](const std::string& stack, const Place& place, const std::string& model,
                         const Series& series) {
    const v1::Benchmark& benchmark = *series.benchmark;
    if (benchmark.unit() != floor.unit() || series.observations.empty() ||
        IsJudgedByDifference(benchmark) ||
        floor.at_most() != (benchmark.better() == v1::BETTER_LOWER))
      return false;
    const double limit = CostOf(floor.value(), benchmark) - series.pace.cost();
    const double tolerance = std::log1p(ToleranceFor(policy, benchmark, model));
    const SeriesObservations::List trials =
        PoolRuns(series.observations.All(), {}, tolerance).agreed;
    const double cost = TrimmedMean(trials);
    if (cost <= limit) return true;
    const bool certain =
        trials.size() >= kFewestTrials && EstimateCost(trials, 0).Low(kRisk) > limit;
    v1::Remark remark = MakeRemark(
        "floor", SubjectOf(stack, model, place), benchmark.name(),
        absl::StrFormat("%s %s the floor of %s (%s)",
                        FormatValue(ValueOf(cost + series.pace.cost(), benchmark), floor.unit()),
                        certain ? "misses" : "may miss", FormatValue(floor.value(), floor.unit()),
                        floor.target().origin()));
    if (!Waive(evidence, policy, remark, cost - limit, verdict))
      *(certain ? verdict.add_failures() : verdict.add_missing_evidence()) = std::move(remark);
    return true;
  };
  const v1::Target& target = floor.target();
  if (VisitMatches(evidence, target, check)) return;
  const bool matched = NoteIfUnmatched(evidence, target, verdict);
  if (!matched && IsMeantForOthers(evidence, target)) return;
  const std::string why =
      matched ? absl::StrCat("no result that it matches is in ", floor.unit(), " and better when ",
                             floor.at_most() ? "lower" : "higher")
              : "it matches nothing that was measured";
  *verdict.add_missing_evidence() =
      MakeRemark("floor_unchecked", {}, target.benchmark(),
                 absl::StrCat("the floor of ", target.origin(), " could not be checked: ", why));
}

void AllowAbsence(const v1::Target& target, v1::Verdict& verdict) {
  for (RemarkList* remarks : {verdict.mutable_failures(), verdict.mutable_missing_evidence()}) {
    MoveIf(*remarks, *verdict.mutable_not_covered(), [&](v1::Remark& remark) {
      const std::string& kind = remark.kind();
      if ((kind != "not_measured" && kind != "size_changed" && kind != "lost_benchmark") ||
          !Matches(target, remark.benchmark(), remark.subject()))
        return false;
      remark.set_message(absl::StrCat(remark.message(), "; not required by ", target.origin()));
      return true;
    });
  }
}

void ApplyRequirement(const v1::Target& target, v1::Verdict& verdict) {
  const std::string required = absl::StrCat("required by ", target.origin());
  MoveIf(*verdict.mutable_not_covered(), *verdict.mutable_missing_evidence(),
         [&](v1::Remark& remark) {
           if (remark.benchmark().empty() || !Matches(target, remark.benchmark(), remark.subject()))
             return false;
           remark.set_message(absl::StrCat(remark.message(), "; ", required));
           return true;
         });
  if (std::ranges::none_of(verdict.comparisons(), [&](const v1::Comparison& comparison) {
        return Matches(target, comparison.benchmark().name(), comparison.subject());
      })) {
    *verdict.add_missing_evidence() =
        MakeRemark("required", {}, target.benchmark(), "never compared, and " + required);
  }
}

void ApplyCoverage(double least, v1::Verdict& verdict) {
  if (verdict.coverage() < least) {
    *verdict.add_missing_evidence() =
        MakeRemark("coverage", {}, "",
                   absl::StrFormat("%.1f%% of the GPUs were compared, and the policy asks for %g%%",
                                   100 * verdict.coverage(), 100 * least));
    return;
  }
  MoveIf(*verdict.mutable_missing_evidence(), *verdict.mutable_not_covered(),
         [](const v1::Remark& remark) {
           return !remark.subject().node().empty() && remark.benchmark().empty() &&
                  remark.kind() != "failed_stack" && remark.kind() != "libcuda_behind" &&
                  remark.kind() != "fewer_gpus";
         });
}

}  // namespace

bool Matches(const v1::Target& target, const std::string& benchmark, const std::string& model,
             const std::string& node) {
  return (target.benchmark().empty() || MatchesBenchmark(target.benchmark(), benchmark)) &&
         (target.model().empty() || MatchesGlob(target.model(), model)) &&
         (target.node().empty() || (!node.empty() && MatchesGlob(target.node(), node)));
}

std::optional<double> ChosenTolerance(const Policy& policy, const std::string& benchmark,
                                      const std::string& model) {
  for (const v1::ToleranceRule& rule : std::views::reverse(policy.rules.tolerances())) {
    if (Matches(rule.target(), benchmark, model, "")) return rule.tolerance();
  }
  if (policy.rules.has_default_tolerance()) return policy.rules.default_tolerance();
  return std::nullopt;
}

double ToleranceFor(const Policy& policy, const v1::Benchmark& baseline, const std::string& model) {
  return ChosenTolerance(policy, baseline.name(), model).value_or(baseline.tolerance());
}

void ApplyPolicy(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  const v1::Policy& rules = policy.rules;
  *verdict.mutable_policy() = rules;
  for (const v1::ToleranceRule& rule : rules.tolerances())
    NoteIfUnmatched(evidence, rule.target(), verdict);
  for (const v1::Allowance& rule : rules.answers())
    NoteIfUnmatched(evidence, rule.target(), verdict);
  for (const v1::Waiver& waiver : rules.waivers())
    NoteIfUnmatched(evidence, waiver.target(), verdict);
  for (const v1::Floor& floor : rules.floors()) ApplyFloor(evidence, policy, floor, verdict);
  if (rules.has_min_coverage()) ApplyCoverage(rules.min_coverage(), verdict);
  for (const v1::Target& target : rules.not_required()) AllowAbsence(target, verdict);
  for (const v1::Target& target : rules.required()) ApplyRequirement(target, verdict);
}

}  // namespace gpugate
