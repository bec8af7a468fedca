#include "formats/reports/verdict_outline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/verdict_parts.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

// One benchmark on one GPU model: the model's own comparison, and those of single places.
struct Finding {
  const v1::Comparison* model = nullptr;
  std::vector<const v1::Comparison*> places;  // Worst first.
};

// Worst first. Suspects are left out where the same benchmark has regressed on their model.
std::vector<Finding> FindingsThatAre(v1::Assessment assessment, const v1::Verdict& verdict) {
  const auto key_of = [](const v1::Comparison& one) {
    return std::tuple(one.subject().stack(), one.subject().model(), one.benchmark().name(),
                      one.against_model());
  };
  using Key = decltype(key_of(v1::Comparison()));
  std::set<Key> regressed;
  std::map<Key, size_t> indices;
  std::vector<Finding> findings;
  for (const v1::Comparison& one : verdict.comparisons()) {
    const bool is_model = one.subject().node().empty() && one.subject().gpus().empty();
    if (is_model && one.assessment() == v1::ASSESSMENT_REGRESSED) regressed.insert(key_of(one));
    // A gate that fails stops at once, before the rest have the trials that a pass takes.
    const bool is_merely_unfinished = verdict.outcome() == v1::OUTCOME_FAIL && one.sequential() &&
                                      assessment == v1::ASSESSMENT_SUSPECT &&
                                      one.slowdown() < one.benchmark().tolerance();
    if (one.assessment() != assessment || is_merely_unfinished ||
        (assessment == v1::ASSESSMENT_SUSPECT && regressed.contains(key_of(one))))
      continue;
    const auto [index, is_new] = indices.try_emplace(key_of(one), findings.size());
    if (is_new) findings.emplace_back();
    Finding& finding = findings[index->second];
    if (is_model) {
      finding.model = &one;
    } else {
      finding.places.push_back(&one);
    }
  }
  return findings;
}

// The comparison whose figures stand for a finding, and where it was seen.
std::pair<const v1::Comparison*, std::string> Represent(const Finding& finding, bool in_summary) {
  const int affected = static_cast<int>(finding.places.size());
  const v1::Comparison* model = finding.model;
  // A suspect's model is undecided only because its places are, so those are named.
  const bool is_general = model != nullptr && (affected == 0 || 2 * affected > model->places() ||
                                               model->assessment() == v1::ASSESSMENT_REGRESSED);
  if (is_general && (affected == 0 || affected >= model->places())) return {model, WhereOf(*model)};
  if (is_general) {
    return {model, absl::StrCat(model->subject().model(), " on ", Counted(model->nodes(), "node"),
                                " on average",
                                in_summary ? ""
                                           : absl::StrCat(", and ", affected, " of its ",
                                                          model->places(), " for certain"))};
  }
  const v1::Comparison* worst = finding.places.front();
  const std::string where = WhereOf(*worst);
  if (affected == 1) return {worst, where};
  std::vector<std::string> others;
  for (const v1::Comparison* other : finding.places | std::views::drop(1))
    others.push_back(FormatPlace(other->subject()));
  return {worst, absl::StrCat(where, "; also ", FormatFirst(others, 2))};
}

// "intermittent: 8 of 64 trials (13%) were far slower". Empty unless it is.
std::string HowIntermittent(const Finding& finding) {
  int strays = 0;
  int trials = 0;
  for (const v1::Comparison* place :
       finding.places.empty() ? std::vector{finding.model} : finding.places) {
    if (!place->intermittent()) continue;
    strays += place->stray_trials();
    trials += place->trials_seen();
  }
  if (strays == 0) return "";
  return absl::StrFormat("intermittent: %d of %d trials (%.0f%%) were far slower", strays, trials,
                         100.0 * strays / trials);
}

std::string NoteOn(const Finding& finding, const v1::Comparison& shown) {
  constexpr double kWorthNoting = 0.02;
  if (shown.benchmark().better() == v1::BETTER_UNCHANGED)
    return absl::StrFormat("a difference of %+.3g", shown.candidate() - shown.baseline());
  if (shown.has_raw_slowdown() && std::abs(shown.raw_slowdown() - shown.slowdown()) > kWorthNoting)
    return FormatChange(shown.raw_slowdown()) +
           " as measured, before the host's pace was taken out";
  return HowIntermittent(finding);
}

// One finding is one row.
Table Comparisons(const v1::Verdict& verdict, v1::Assessment assessment) {
  Table table({"BENCHMARK", "SLOWDOWN", "95% INTERVAL", "TOLERANCE", "BEFORE", "AFTER", "WHERE",
               "NOTE", "WAIVER"});
  for (const Finding& finding : FindingsThatAre(assessment, verdict)) {
    const auto [shown, where] = Represent(finding, IsSummary(verdict));
    const v1::Benchmark& benchmark = shown->benchmark();
    table.Add({benchmark.name(), FormatChange(shown->slowdown()),
               FormatChange(shown->slowdown_low()) + " to " + FormatChange(shown->slowdown_high()),
               FormatTolerance(benchmark.tolerance()),
               FormatValue(shown->baseline(), benchmark.unit()),
               FormatValue(shown->candidate(), benchmark.unit()), where, NoteOn(finding, *shown),
               shown->waiver()});
  }
  return table;
}

// "run 3", "runs 3, 5, 6 and 2 more".
std::string RunsPhrase(const auto& runs) {
  std::vector<std::string> numbers;
  numbers.reserve(runs.size());
  for (const int run : runs) numbers.push_back(absl::StrCat(run));
  return absl::StrCat(numbers.size() == 1 ? "run " : "runs ", FormatFirst(numbers));
}

// Remarks with one cause share a line. The runs of a file have no numbers that a person knows.
Table Remarks(const google::protobuf::RepeatedPtrField<v1::Remark>& remarks,
              const v1::Verdict& verdict) {
  struct Affected {
    std::set<std::string> benchmarks;
    std::set<std::string> places;
    std::set<int> runs;
  };
  std::map<std::pair<std::string, std::string>, Affected> causes;
  for (const v1::Remark& remark : remarks) {
    Affected& affected = causes[{remark.kind(), remark.message()}];
    if (!remark.benchmark().empty()) affected.benchmarks.insert(remark.benchmark());
    affected.places.insert(FormatPlace(remark.subject()));
    if (verdict.has_create_time()) affected.runs.insert(remark.runs().begin(), remark.runs().end());
  }
  Table table({});
  for (const auto& [cause, affected] : causes) {
    table.Add({absl::StrReplaceAll(cause.first, {{"_", " "}}), FormatSome(affected.benchmarks),
               FormatSome(affected.places), affected.runs.empty() ? "" : RunsPhrase(affected.runs),
               cause.second});
  }
  return table;
}

// The worst first.
std::string BenchmarksWhere(const v1::Verdict& verdict, const auto& holds) {
  std::set<std::string_view> seen;
  std::vector<std::string> names;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    const std::string& name = comparison.benchmark().name();
    if (holds(comparison) && seen.insert(name).second) names.push_back(name);
  }
  return FormatFirst(names);
}

std::string BenchmarksThatAre(v1::Assessment assessment, const v1::Verdict& verdict) {
  return BenchmarksWhere(verdict,
                         [=](const v1::Comparison& one) { return one.assessment() == assessment; });
}

// "decode looks 20 times slower".
std::string HowItLooks(const v1::Verdict& verdict) {
  const v1::Comparison& worst =
      *std::ranges::max_element(verdict.face_values(), {}, &v1::Comparison::slowdown);
  return absl::StrCat(worst.benchmark().name(), " looks ",
                      worst.slowdown() >= 1 ? absl::StrFormat("%.3g times", 1 + worst.slowdown())
                                            : absl::StrFormat("%.0f%%", 100 * worst.slowdown()),
                      " slower");
}

// "2 failures (crash, wrong result)".
std::string WhatFailed(const v1::Verdict& verdict) {
  std::set<std::string> kinds;
  for (const v1::Remark& failure : verdict.failures())
    kinds.insert(absl::StrReplaceAll(failure.kind(), {{"_", " "}}));
  const auto omitted = verdict.omitted().find("failures");
  const int count =
      verdict.failures_size() + (omitted == verdict.omitted().end() ? 0 : omitted->second);
  return absl::StrCat(Counted(count, "failure"), " (", FormatSome(kinds), ")");
}

// "gpu-3 is rejected; gpu-1, gpu-2 are accepted".
std::string QualificationHeadline(const v1::Qualification& qualification) {
  std::vector<std::string> parts;
  for (const auto& [nodes, fate] : {std::pair(&qualification.rejected(), "rejected"),
                                    {&qualification.undecided(), "undecided"},
                                    {&qualification.accepted(), "accepted"}}) {
    if (nodes->empty()) continue;
    parts.push_back(absl::StrCat(FormatFirst({nodes->begin(), nodes->end()}),
                                 nodes->size() == 1 ? " is " : " are ", fate));
  }
  return absl::StrJoin(parts, "; ");
}

Table Expectations(const v1::Qualification& qualification) {
  Table table({"BENCHMARK", "LOWEST", "EXPECTED", "LEAST", "WHERE", "SOURCE"});
  for (const v1::Expectation& one : qualification.expectations()) {
    const std::string& unit = one.benchmark().unit();
    table.Add({one.benchmark().name(), FormatValue(one.value(), unit),
               FormatValue(one.expected(), unit), FormatValue(one.least(), unit),
               FormatPlace(one.subject()), one.source()});
  }
  return table;
}

// Those that are different stand among the failures.
Table Answers(const v1::Verdict& verdict) {
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::string>> places;
  std::map<std::string, std::set<std::string>> identical;
  for (const v1::Answer& answer : verdict.answers()) {
    if (answer.finding() == v1::Answer::FINDING_DIFFERENT) continue;
    // The libraries have too many results to list those that are as they were.
    if (answer.places() > 0 && answer.finding() == v1::Answer::FINDING_IDENTICAL) {
      identical[FormatPlace(answer.subject())].insert(answer.benchmark());
      continue;
    }
    places[{answer.benchmark(), EnumWord(v1::Answer::Finding_Name(answer.finding()), "FINDING_"),
            answer.message()}]
        .insert(FormatPlace(answer.subject()));
  }
  Table table({});
  for (const auto& [key, where] : places)
    table.Add({std::get<0>(key), std::get<1>(key), FormatSome(where), std::get<2>(key)});
  for (const auto& [model, benchmarks] : identical)
    table.Add({Counted(benchmarks.size(), "benchmark"), "identical", model, ""});
  return table;
}

std::string Scope(const v1::Verdict& verdict) {
  std::string scope =
      absl::StrCat(verdict.has_qualification() ? "Ran " : "Compared ",
                   Counted(verdict.benchmarks(), "benchmark"), " on ",
                   Counted(verdict.nodes(), "node"), " with ", Counted(verdict.gpus(), "GPU"), ".");
  const int64_t results = verdict.baseline_results();
  if (results > 0 && verdict.compared_results() == results) {
    scope += " That is all of the baseline.";
  } else if (results > 0) {
    absl::StrAppend(&scope, " That is ", 100 * int64_t{verdict.compared_results()} / results,
                    "% of the baseline: ", verdict.compared_results(), " of its ",
                    Counted(results, "result"), ".");
  }
  int pairs = 0;
  for (const v1::Comparison& one : verdict.comparisons()) {
    if (one.paired()) pairs = std::max(pairs, one.candidate_trials());
  }
  if (pairs > 0)
    absl::StrAppend(&scope, " The stacks took turns, in up to ", pairs, " pairs of trials.");
  return scope;
}

// "Verdict 7 (2026-03-01 12:00:00) judges run 9 against run 3, a baseline that is 12 days old."
std::string Provenance(const v1::Verdict& verdict) {
  std::string text = absl::StrCat(
      "Verdict ", verdict.id(), " (", FormatTime(verdict.create_time()), ") judges ",
      verdict.candidate_runs().empty() ? "no run" : RunsPhrase(verdict.candidate_runs()));
  if (!verdict.baseline_runs().empty())
    absl::StrAppend(&text, " against ", RunsPhrase(verdict.baseline_runs()));
  if (verdict.has_baseline_time()) {
    absl::StrAppend(
        &text, ", a baseline that is ",
        FormatAge(FromTimestamp(verdict.create_time()) - FromTimestamp(verdict.baseline_time())),
        " old");
  }
  return text + ".";
}

std::vector<std::string> Caveats(const v1::Verdict& verdict) {
  std::vector<std::string> lines;
  for (const v1::Remark& caveat : verdict.caveats()) lines.push_back(caveat.message());
  if (!verdict.has_create_time()) return lines;
  const auto has_runs = [](const v1::Remark& failure) { return !failure.runs().empty(); };
  if (std::ranges::any_of(verdict.failures(), has_runs)) {
    lines.emplace_back(
        "A fault stands against its stack until a person dismisses it, with gpugate dismiss RUN or "
        "gpugate check --dismiss.");
  }
  lines.push_back(Provenance(verdict));
  return lines;
}

Table Lines(const google::protobuf::RepeatedPtrField<std::string>& lines) {
  Table table({});
  for (const std::string& line : lines) table.Add({line});
  return table;
}

}  // namespace

Table ChangesTable(const google::protobuf::RepeatedPtrField<v1::Change>& changes) {
  Table table({});
  for (const v1::Change& change : changes) {
    const std::string nodes = FormatSome({change.nodes().begin(), change.nodes().end()});
    table.Add({change.name(), OrNone(change.baseline()) + " -> " + OrNone(change.candidate()),
               nodes.empty() ? "" : "on " + nodes,
               change.unexercised() ? "no benchmark exercised this" : ""});
  }
  return table;
}

std::string Waived(const v1::Verdict& verdict) {
  std::vector<std::string> waived = {BenchmarksThatAre(v1::ASSESSMENT_WAIVED, verdict)};
  for (const v1::Remark& caveat : verdict.caveats()) {
    if (caveat.kind() == "waiver") waived.push_back(caveat.benchmark());
  }
  std::erase(waived, "");
  return FormatFirst(waived);
}

std::string Headline(const v1::Verdict& verdict) {
  if (verdict.has_qualification()) return QualificationHeadline(verdict.qualification());
  if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) return "recorded; nothing was judged";
  if (verdict.outcome() == v1::OUTCOME_PASS) {
    const std::string waived = Waived(verdict);
    return waived.empty() ? "nothing is slower than its tolerance allows"
                          : "with a waiver for " + waived;
  }
  std::vector<std::string> reasons;
  const auto add = [&](const std::string& benchmarks, std::string_view what) {
    if (!benchmarks.empty()) reasons.push_back(absl::StrCat(benchmarks, what));
  };
  if (verdict.outcome() == v1::OUTCOME_FAIL) {
    add(BenchmarksThatAre(v1::ASSESSMENT_REGRESSED, verdict), " regressed");
    if (!verdict.failures().empty()) reasons.push_back(WhatFailed(verdict));
    return absl::StrJoin(reasons, "; ");
  }
  if (!verdict.face_values().empty()) reasons.push_back(HowItLooks(verdict));
  add(BenchmarksWhere(verdict, [](const v1::Comparison& one) { return one.intermittent(); }),
      " had intermittent slow trials");
  add(BenchmarksWhere(verdict,
                      [](const v1::Comparison& one) {
                        return one.assessment() == v1::ASSESSMENT_SUSPECT && !one.intermittent();
                      }),
      " may have regressed");
  if (!verdict.missing_evidence().empty()) reasons.emplace_back("evidence is missing");
  return absl::StrJoin(reasons, "; ");
}

ReportOutline Outline(const v1::Verdict& verdict) {
  const bool passed = verdict.outcome() == v1::OUTCOME_PASS;
  ReportOutline outline = {
      .outcome =
          verdict.outcome() == v1::OUTCOME_UNSPECIFIED
              ? "BASELINE"
              : absl::AsciiStrToUpper(EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")),
      .reason = Headline(verdict),
      .scope = Scope(verdict),
      .caveats = Caveats(verdict),
      .sections = {
          {"Regressions", Comparisons(verdict, v1::ASSESSMENT_REGRESSED)},
          {"Failures", Remarks(verdict.failures(), verdict)},
          {"Undecided, allowing for the number of comparisons",
           Comparisons(verdict, v1::ASSESSMENT_SUSPECT)},
          {"Missing evidence", Remarks(verdict.missing_evidence(), verdict)},
          {"What would settle it", Lines(verdict.advice())},
          {"Against what the hardware should reach", Expectations(verdict.qualification())},
          {"Outputs", Answers(verdict)},
          {"Waived", Comparisons(verdict, v1::ASSESSMENT_WAIVED)},
          {"Policy warnings", Lines(verdict.policy_notes())},
          {"What changed", ChangesTable(verdict.stack_changes())},
          {"What else differed", ChangesTable(verdict.other_changes())},
          {"Slower, within tolerance", Comparisons(verdict, v1::ASSESSMENT_TOLERATED)},
          {"Faster", Comparisons(verdict, v1::ASSESSMENT_IMPROVED)},
          {"Not covered", Remarks(verdict.not_covered(), verdict)},
          {"Unchanged", passed ? Comparisons(verdict, v1::ASSESSMENT_UNCHANGED) : Table({})},
      }};
  std::erase_if(outline.sections,
                [](const ReportOutline::Section& section) { return section.table.empty(); });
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
    const bool is_group = absl::StrContains(subject.model(), " x ");
    where = absl::StrCat("every ", is_group ? "group of " : "",
                         subject.model().empty() ? "GPU" : subject.model(), " on ",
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
