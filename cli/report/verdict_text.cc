#include "cli/report/verdict_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/report/table.h"
#include "cli/report/values.h"
#include "common/text.h"

namespace gpugate {
namespace {

constexpr size_t kMostRows = 20;

std::string Section(std::string_view title, const Table& table) {
  return table.empty() ? "" : absl::StrCat("\n", title, "\n", table.Text("  ", kMostRows));
}

std::string PlaceOf(const v1::Subject& subject) {
  std::vector<std::string> words;
  if (!subject.node().empty()) words.push_back(subject.node());
  if (subject.gpus_size() == 1) words.push_back(ShortUuid(subject.gpus(0)));
  if (subject.gpus_size() > 1) words.push_back(Counted(subject.gpus_size(), "GPU"));
  return absl::StrJoin(words, " ");
}

std::string WhereOf(const v1::Comparison& comparison) {
  const v1::Subject& subject = comparison.subject();
  std::string where = PlaceOf(subject);
  if (where.empty()) {
    where = absl::StrCat("every ", subject.model(), " on ", Counted(comparison.nodes(), "node"));
  } else if (subject.gpus_size() == 1 && !subject.model().empty()) {
    absl::StrAppend(&where, " (", subject.model(), ")");
  }
  if (comparison.against_model()) where += ", against its model's baseline";
  if (comparison.rechecked()) where += ", measured again";
  return where;
}

Table Comparisons(const v1::Verdict& verdict, v1::Assessment assessment) {
  Table table({"BENCHMARK", "SLOWDOWN", "95% INTERVAL", "TOLERANCE", "BEFORE", "AFTER", "WHERE"});
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != assessment) continue;
    const v1::Benchmark& benchmark = comparison.benchmark();
    table.Add({benchmark.name(), FormatChange(comparison.slowdown()),
               FormatChange(comparison.slowdown_low()) + " to " +
                   FormatChange(comparison.slowdown_high()),
               FormatTolerance(benchmark.tolerance()),
               FormatValue(comparison.baseline(), benchmark.unit()),
               FormatValue(comparison.candidate(), benchmark.unit()), WhereOf(comparison)});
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
    affected.places.insert(PlaceOf(remark.subject()));
  }
  Table table({});
  for (const auto& [cause, affected] : causes) {
    table.Add({absl::StrReplaceAll(cause.first, {{"_", " "}}), FormatSome(affected.benchmarks),
               FormatSome(affected.places), cause.second});
  }
  return table;
}

Table Changes(const v1::Verdict& verdict) {
  const auto shown = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  Table table({});
  for (const v1::Change& change : verdict.stack_changes()) {
    table.Add({change.name(), shown(change.baseline()) + " -> " + shown(change.candidate()),
               "on " + FormatSome({change.nodes().begin(), change.nodes().end()}),
               change.unexercised() ? "no benchmark exercised this" : ""});
  }
  return table;
}

std::set<std::string> BenchmarksThatAre(v1::Assessment assessment, const v1::Verdict& verdict) {
  std::set<std::string> names;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() == assessment) names.insert(comparison.benchmark().name());
  }
  return names;
}

std::string Reason(const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::OUTCOME_PASS) return "nothing is slower than its tolerance allows";
  const bool failed = verdict.outcome() == v1::OUTCOME_FAIL;
  std::vector<std::string> reasons;
  const std::set<std::string> benchmarks =
      BenchmarksThatAre(failed ? v1::ASSESSMENT_REGRESSED : v1::ASSESSMENT_SUSPECT, verdict);
  if (!benchmarks.empty()) {
    reasons.push_back(FormatSome(benchmarks) + (failed ? " regressed" : " may have regressed"));
  }
  if (failed && !verdict.failures().empty()) {
    reasons.push_back(Counted(verdict.failures_size(), "failure"));
  }
  if (!failed && !verdict.missing_evidence().empty()) reasons.emplace_back("evidence is missing");
  return absl::StrJoin(reasons, "; ");
}

}  // namespace

std::string VerdictText(const v1::Verdict& verdict) {
  std::string text = absl::StrCat(
      absl::AsciiStrToUpper(EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")), ": ",
      Printable(Reason(verdict)), "\nCompared ", Counted(verdict.benchmarks(), "benchmark"), " on ",
      Counted(verdict.nodes(), "node"), " with ", Counted(verdict.gpus(), "GPU"), ".\n");
  text += Section("Regressions", Comparisons(verdict, v1::ASSESSMENT_REGRESSED));
  text += Section("Failures", Remarks(verdict.failures()));
  text += Section("Undecided", Comparisons(verdict, v1::ASSESSMENT_SUSPECT));
  text += Section("Missing evidence", Remarks(verdict.missing_evidence()));
  text += Section("What changed", Changes(verdict));
  text += Section("Slower, within tolerance", Comparisons(verdict, v1::ASSESSMENT_TOLERATED));
  text += Section("Faster", Comparisons(verdict, v1::ASSESSMENT_IMPROVED));
  if (verdict.outcome() == v1::OUTCOME_PASS) {
    text += Section("Unchanged", Comparisons(verdict, v1::ASSESSMENT_UNCHANGED));
  }
  return text + Section("Not covered", Remarks(verdict.not_covered()));
}

}  // namespace gpugate
