#include "gate/policy.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/timestamps.h"
#include "common/model/patterns.h"
#include "common/model/units.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

using Remarks = google::protobuf::RepeatedPtrField<v1::Remark>;

bool Matches(const v1::Target& target, const std::string& benchmark, const std::string& model,
             const std::string& node) {
  return (target.benchmark().empty() || MatchesBenchmark(target.benchmark(), benchmark)) &&
         (target.model().empty() || MatchesGlob(target.model(), model)) &&
         (target.node().empty() || (!node.empty() && MatchesGlob(target.node(), node)));
}

bool Matches(const v1::Target& target, const std::string& benchmark, const v1::Subject& subject) {
  return Matches(target, benchmark, subject.model(), subject.node());
}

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

void ApplyFloor(const Evidence& evidence, const v1::Floor& floor, v1::Verdict& verdict) {
  const auto check = [&](const std::string& stack, const Place& place, const std::string& model,
                         const Series& series) {
    const v1::Benchmark& benchmark = series.benchmark;
    if (benchmark.unit() != floor.unit() ||
        floor.at_most() != (benchmark.better() == v1::BETTER_LOWER))
      return false;
    const double limit = CostOf(floor.value(), benchmark);
    if (series.observations.empty() || TrimmedMean(series.observations) <= limit) return true;
    const bool certain = series.observations.size() >= kFewestTrials &&
                         EstimateCost(series.observations, 0).Low(kRisk) > limit;
    *(certain ? verdict.add_failures() : verdict.add_missing_evidence()) = MakeRemark(
        "floor", SubjectOf(stack, model, place), benchmark.name(),
        absl::StrFormat(
            "%s %s the floor of %s (%s)",
            FormatValue(ValueOf(TrimmedMean(series.observations), benchmark), floor.unit()),
            certain ? "misses" : "may miss", FormatValue(floor.value(), floor.unit()),
            floor.target().origin()));
    return true;
  };
  if (NoteIfUnmatched(evidence, floor.target(), verdict) &&
      !VisitMatches(evidence, floor.target(), check)) {
    Note(floor.target(),
         absl::StrCat("no benchmark that it matches is in ", floor.unit(), " and better when ",
                      floor.at_most() ? "lower" : "higher"),
         verdict);
  }
}

// Moves the remarks for which `move`, which may edit them, is true.
void MoveIf(Remarks& from, Remarks& to, const auto& move) {
  Remarks kept;
  for (v1::Remark& remark : from) *(move(remark) ? to : kept).Add() = std::move(remark);
  from = std::move(kept);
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
           return (remark.kind() == "no_candidate" || remark.kind() == "no_baseline") &&
                  !remark.subject().node().empty() && remark.benchmark().empty();
         });
}

// A wrong result, a crash, a hang and a lost GPU are never waived.
void ApplyWaiver(const v1::Waiver& waiver, absl::Time now, v1::Verdict& verdict) {
  const absl::Time expiry = FromTimestamp(waiver.expire_time());
  const std::string last_day =
      absl::FormatTime("%Y-%m-%d", expiry - absl::Seconds(1), absl::UTCTimeZone());
  if (now >= expiry) {
    Note(waiver.target(), absl::StrCat("this waiver ended on ", last_day), verdict);
    return;
  }
  const std::string excuse = absl::StrCat(waiver.reason(), " (until ", last_day, ")");
  for (v1::Comparison& comparison : *verdict.mutable_comparisons()) {
    if (comparison.assessment() < v1::ASSESSMENT_SUSPECT ||
        !Matches(waiver.target(), comparison.benchmark().name(), comparison.subject())) {
      continue;
    }
    comparison.set_assessment(v1::ASSESSMENT_WAIVED);
    comparison.set_waiver(excuse);
  }
  for (Remarks* remarks : {verdict.mutable_failures(), verdict.mutable_missing_evidence()}) {
    MoveIf(*remarks, *verdict.mutable_not_covered(), [&](v1::Remark& remark) {
      if ((remark.kind() != "floor" && remark.kind() != "lost_benchmark") ||
          !Matches(waiver.target(), remark.benchmark(), remark.subject())) {
        return false;
      }
      remark.set_message(absl::StrCat(remark.message(), "; waived: ", excuse));
      return true;
    });
  }
}

}  // namespace

double ToleranceFor(const Policy& policy, const v1::Benchmark& baseline, const std::string& model) {
  for (const v1::ToleranceRule& rule : std::views::reverse(policy.rules.tolerances())) {
    if (Matches(rule.target(), baseline.name(), model, "")) return rule.tolerance();
  }
  return policy.rules.has_default_tolerance() ? policy.rules.default_tolerance()
                                              : baseline.tolerance();
}

void ApplyPolicy(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  const v1::Policy& rules = policy.rules;
  *verdict.mutable_policy() = rules;
  for (const v1::ToleranceRule& rule : rules.tolerances())
    NoteIfUnmatched(evidence, rule.target(), verdict);
  for (const v1::Floor& floor : rules.floors()) ApplyFloor(evidence, floor, verdict);
  if (rules.has_min_coverage()) ApplyCoverage(rules.min_coverage(), verdict);
  for (const v1::Target& target : rules.required()) ApplyRequirement(target, verdict);
  for (const v1::Waiver& waiver : rules.waivers()) {
    if (NoteIfUnmatched(evidence, waiver.target(), verdict))
      ApplyWaiver(waiver, policy.now, verdict);
  }
}

}  // namespace gpugate
