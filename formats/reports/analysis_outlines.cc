#include "formats/reports/analysis_outlines.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "formats/reports/page_html.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

std::string FirstOf(const google::protobuf::RepeatedPtrField<std::string>& names, size_t most = 3) {
  return FormatFirst({names.begin(), names.end()}, most);
}

Table GapsTable(const google::protobuf::RepeatedPtrField<v1::Gap>& gaps) {
  Table table({});
  for (const v1::Gap& gap : gaps) table.Add({FirstOf(gap.nodes()), gap.reason()});
  return table;
}

std::string WhatIsNamed(const v1::Outlier& outlier) {
  if (outlier.kind() == v1::Outlier::KIND_GPU) return ShortUuid(outlier.gpu());
  if (outlier.kind() == v1::Outlier::KIND_NODE) return "the node";
  if (outlier.partners().empty() && outlier.gpus_size() == 2)
    return absl::StrCat("link ", ShortUuid(outlier.gpus(0)), "+", ShortUuid(outlier.gpus(1)));
  return "link to " + FirstOf(outlier.partners());
}

Table OutliersTable(const v1::FindOutliersResponse& found) {
  Table table(
      {"NODE", "WHAT", "SLOWDOWN", "BENCHMARK", "VALUE", "PEERS' MEDIAN", "RUN", "ALSO ODD"});
  for (const v1::Outlier& outlier : found.outliers()) {
    const bool has_value = outlier.value() > 0;
    const std::string& unit = outlier.benchmark().unit();
    std::vector<std::string> benchmarks = {outlier.benchmark().name()};
    benchmarks.insert(benchmarks.end(), outlier.other_benchmarks().begin(),
                      outlier.other_benchmarks().end());
    std::vector<std::string> notes(outlier.oddities().begin(), outlier.oddities().end());
    if (!outlier.failure().empty()) notes.insert(notes.begin(), outlier.failure());
    table.Add({outlier.node(), WhatIsNamed(outlier),
               outlier.failure().empty() ? FormatChange(outlier.slowdown()) : "fails",
               FormatFirst(benchmarks, 1), has_value ? FormatValue(outlier.value(), unit) : "",
               has_value ? FormatValue(outlier.peer_median(), unit) : "",
               absl::StrCat(outlier.run()), absl::StrJoin(notes, "; ")},
              NodePath(outlier.node()));
  }
  return table;
}

std::string HowItMoved(const v1::ResultChange& change) {
  if (change.kind() == v1::ResultChange::KIND_FAILURE) return "began to fail";
  return absl::StrCat(change.kind() == v1::ResultChange::KIND_CREEP ? "crept " : "stepped ",
                      FormatChange(change.slowdown()),
                      change.unconfirmed() ? ", in one run so far" : "");
}

Table ResultChangesTable(const v1::FindChangesResponse& found) {
  Table table({"NODES", "SINCE", "RUN", "BENCHMARKS", "SLOWDOWN", "LIKELY CAUSE", "WHY"});
  for (const v1::ResultChange& change : found.changes()) {
    std::vector<std::string> benchmarks;
    for (const v1::BenchmarkShift& shift : change.benchmarks())
      benchmarks.push_back(shift.benchmark().name());
    std::string where = FirstOf(change.nodes(), 4);
    if (change.nodes_size() == 1 && change.gpus_size() == 1)
      where += " " + ShortUuid(change.gpus(0));
    const bool has_cause = !change.cause_before().empty() || !change.cause_after().empty();
    table.Add({where, FormatTime(change.time()).substr(0, 16), absl::StrCat(change.run()),
               FormatFirst(benchmarks, 2), HowItMoved(change),
               has_cause ? absl::StrCat(change.cause(), " ", OrNone(change.cause_before()), " -> ",
                                        OrNone(change.cause_after()))
                         : change.cause(),
               change.reason()},
              change.nodes_size() == 1 ? NodePath(change.nodes(0)) : "");
  }
  return table;
}

}  // namespace

v1::Outcome OutcomeOfOutliers(const v1::FindOutliersResponse& found) {
  if (!found.outliers().empty()) return v1::OUTCOME_FAIL;
  return !found.nodes().empty() && std::ranges::all_of(found.nodes(), &v1::NodeStanding::judged)
             ? v1::OUTCOME_PASS
             : v1::OUTCOME_INCONCLUSIVE;
}

ReportOutline OutliersOutline(const v1::FindOutliersResponse& found) {
  const auto judged = std::ranges::count(found.nodes(), true, &v1::NodeStanding::judged);
  const auto named = std::ranges::count_if(found.nodes(), &v1::NodeStanding::outliers);
  ReportOutline outline = {
      .reason =
          absl::StrCat(Counted(found.outliers_size(), "outlier"), " on ", Counted(named, "node")),
      .scope = absl::StrCat("Compared ", Counted(found.gpus(), "GPU"), " on ", judged, " of ",
                            Counted(found.nodes_size(), "node"),
                            " with peers of the same model and stack."),
      .sections = {{"Outliers, worst first", OutliersTable(found)},
                   {"Not compared", GapsTable(found.gaps())}}};
  if (found.nodes().empty()) {
    outline.reason = "There are no nodes yet";
    outline.scope = "Start gpugate-agent on a node, or store results with gpugate import.";
  } else if (OutcomeOfOutliers(found) == v1::OUTCOME_PASS) {
    outline.reason = "Nothing is slower than its peers";
  } else if (found.outliers().empty()) {
    outline.reason =
        Counted(found.nodes_size() - judged, "node") + " could not be compared with peers";
  }
  return outline;
}

ReportOutline ChangesOutline(const v1::FindChangesResponse& found) {
  ReportOutline outline = {
      .reason = Counted(found.changes_size(), "change") + " in results",
      .scope = absl::StrCat("Looked at ", found.series(), " series on ",
                            Counted(found.nodes(), "node"), "."),
      .sections = {{"Changes, newest first", ResultChangesTable(found)},
                   {"Changes of stack that moved no result", ChangesTable(found.cleared())},
                   {"Not looked at", GapsTable(found.gaps())}}};
  if (found.series() == 0 && found.changes().empty()) {
    outline.reason = "There is too little history to find changes in";
    outline.scope = "It takes 4 runs of one suite on a node.";
  } else if (found.changes().empty()) {
    outline.reason = "No result has stepped or crept";
  }
  return outline;
}

}  // namespace gpugate
