#include "formats/reports/verdict_outline.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

Table Comparisons(const v1::Verdict& verdict, v1::Assessment assessment) {
  Table table(
      {"BENCHMARK", "SLOWDOWN", "95% INTERVAL", "TOLERANCE", "BEFORE", "AFTER", "WHERE", "WAIVER"});
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != assessment) continue;
    const v1::Benchmark& benchmark = comparison.benchmark();
    table.Add({benchmark.name(), FormatChange(comparison.slowdown()),
               FormatChange(comparison.slowdown_low()) + " to " +
                   FormatChange(comparison.slowdown_high()),
               FormatTolerance(benchmark.tolerance()),
               FormatValue(comparison.baseline(), benchmark.unit()),
               FormatValue(comparison.candidate(), benchmark.unit()), WhereOf(comparison),
               comparison.waiver()});
  }
  return table;
}

// Remarks with one cause share a line.
Table Remarks(const google::protobuf::RepeatedPtrField<v1::Remark>& remarks) {
  struct Affected {
    std::set<std::string> benchmarks;
    std::set<std::string> places;
  };
  std::map<std::pair<std::string, std::string>, Affected> causes;
  for (const v1::Remark& remark : remarks) {
    Affected& affected = causes[{remark.kind(), remark.message()}];
    if (!remark.benchmark().empty()) affected.benchmarks.insert(remark.benchmark());
    affected.places.insert(FormatPlace(remark.subject()));
  }
  Table table({});
  for (const auto& [cause, affected] : causes) {
    table.Add({absl::StrReplaceAll(cause.first, {{"_", " "}}), FormatSome(affected.benchmarks),
               FormatSome(affected.places), cause.second});
  }
  return table;
}

Table Changes(const google::protobuf::RepeatedPtrField<v1::Change>& changes) {
  Table table({});
  for (const v1::Change& change : changes) {
    const std::string nodes = FormatSome({change.nodes().begin(), change.nodes().end()});
    table.Add({change.name(), OrNone(change.baseline()) + " -> " + OrNone(change.candidate()),
               nodes.empty() ? "" : "on " + nodes,
               change.unexercised() ? "no benchmark exercised this" : ""});
  }
  return table;
}

// The worst first.
std::string BenchmarksThatAre(v1::Assessment assessment, const v1::Verdict& verdict) {
  std::set<std::string_view> seen;
  std::vector<std::string> names;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    const std::string& name = comparison.benchmark().name();
    if (comparison.assessment() == assessment && seen.insert(name).second) names.push_back(name);
  }
  return FormatFirst(names);
}

std::string Reason(const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) return "recorded; nothing was judged";
  if (verdict.outcome() == v1::OUTCOME_PASS) {
    const std::string waived = BenchmarksThatAre(v1::ASSESSMENT_WAIVED, verdict);
    return waived.empty() ? "nothing is slower than its tolerance allows"
                          : "with a waiver for " + waived;
  }
  const bool failed = verdict.outcome() == v1::OUTCOME_FAIL;
  std::vector<std::string> reasons;
  const std::string benchmarks =
      BenchmarksThatAre(failed ? v1::ASSESSMENT_REGRESSED : v1::ASSESSMENT_SUSPECT, verdict);
  if (!benchmarks.empty()) {
    reasons.push_back(benchmarks + (failed ? " regressed" : " may have regressed"));
  }
  if (failed && !verdict.failures().empty()) {
    reasons.push_back(Counted(verdict.failures_size(), "failure"));
  }
  if (!failed && !verdict.missing_evidence().empty()) reasons.emplace_back("evidence is missing");
  return absl::StrJoin(reasons, "; ");
}

Table Lines(const google::protobuf::RepeatedPtrField<std::string>& lines) {
  Table table({});
  for (const std::string& line : lines) table.Add({line});
  return table;
}

}  // namespace

VerdictOutline Outline(const v1::Verdict& verdict) {
  const bool passed = verdict.outcome() == v1::OUTCOME_PASS;
  VerdictOutline outline = {
      .outcome =
          verdict.outcome() == v1::OUTCOME_UNSPECIFIED
              ? "BASELINE"
              : absl::AsciiStrToUpper(EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")),
      .reason = Reason(verdict),
      .scope = absl::StrCat("Compared ", Counted(verdict.benchmarks(), "benchmark"), " on ",
                            Counted(verdict.nodes(), "node"), " with ",
                            Counted(verdict.gpus(), "GPU"), "."),
      .sections = {
          {"Regressions", Comparisons(verdict, v1::ASSESSMENT_REGRESSED)},
          {"Failures", Remarks(verdict.failures())},
          {"Undecided, allowing for the number of comparisons",
           Comparisons(verdict, v1::ASSESSMENT_SUSPECT)},
          {"Missing evidence", Remarks(verdict.missing_evidence())},
          {"What would settle it", Lines(verdict.advice())},
          {"Waived", Comparisons(verdict, v1::ASSESSMENT_WAIVED)},
          {"Policy warnings", Lines(verdict.policy_notes())},
          {"What changed", Changes(verdict.stack_changes())},
          {"What else differed", Changes(verdict.other_changes())},
          {"Slower, within tolerance", Comparisons(verdict, v1::ASSESSMENT_TOLERATED)},
          {"Faster", Comparisons(verdict, v1::ASSESSMENT_IMPROVED)},
          {"Not covered", Remarks(verdict.not_covered())},
          {"Unchanged", passed ? Comparisons(verdict, v1::ASSESSMENT_UNCHANGED) : Table({})},
      }};
  std::erase_if(outline.sections,
                [](const VerdictOutline::Section& section) { return section.table.empty(); });
  return outline;
}

std::string FormatSlowdown(const v1::Comparison& comparison) {
  return absl::StrCat(FormatChange(comparison.slowdown()), " (",
                      FormatChange(comparison.slowdown_low()), " to ",
                      FormatChange(comparison.slowdown_high()), ")");
}

std::string WhereOf(const v1::Comparison& comparison) {
  const v1::Subject& subject = comparison.subject();
  std::string where = FormatPlace(subject);
  if (where.empty() && (comparison.nodes() > 1 || subject.model() != "host")) {
    where = absl::StrCat("every ", subject.model().empty() ? "GPU" : subject.model(), " on ",
                         Counted(comparison.nodes(), "node"));
  } else if (subject.gpus_size() == 1 && !subject.model().empty() &&
             subject.model() != subject.gpus(0)) {
    absl::StrAppend(&where, " (", subject.model(), ")");
  }
  if (comparison.against_model()) where += ", against its model's baseline";
  if (comparison.rechecked()) where += ", measured again";
  return where;
}

}  // namespace gpugate
