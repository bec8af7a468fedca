#include "formats/reports/bisect_outline.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/model/node_facts.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

Table CulpritsTable(const v1::BisectReport& report) {
  Table table({"COMPONENT", "GOOD", "BAD", "ONLY WITH", "BENCHMARK", "BEFORE", "AFTER", "FAULT"});
  for (const v1::Culprit& culprit : report.culprits()) {
    Table::Row row = {culprit.component(),
                      OrNone(culprit.good()),
                      OrNone(culprit.bad()),
                      absl::StrJoin(culprit.together_with(), ", "),
                      culprit.benchmark(),
                      "",
                      "",
                      culprit.fault()};
    for (const v1::Comparison& one : culprit.verdict().comparisons()) {
      if (one.benchmark().name() != culprit.benchmark() ||
          one.assessment() != v1::ASSESSMENT_REGRESSED)
        continue;
      row[5] = FormatValue(one.baseline(), one.benchmark().unit());
      row[6] = FormatValue(one.candidate(), one.benchmark().unit());
      row[7] = absl::StrCat("a slowdown of ", FormatSlowdown(one), " in ", one.candidate_trials(),
                            " pairs of trials");
      break;
    }
    table.Add(std::move(row));
  }
  return table;
}

Table CommandsTable(const v1::BisectReport& report) {
  std::set<std::string> commands;
  for (const v1::Culprit& culprit : report.culprits()) commands.insert(culprit.command());
  Table table({});
  for (const std::string& command : commands) table.Add({command});
  return table;
}

Table StacksTable(const v1::BisectReport& report) {
  std::map<std::string, Table::Row> rows;
  for (const auto& [stack, column] : {std::pair(&report.good(), 1), {&report.bad(), 2}}) {
    for (const FactMap* facts : {&stack->versions(), &stack->settings()}) {
      for (const auto& [name, value] : *facts) {
        rows.try_emplace(name, Table::Row{name, OrNone(""), OrNone("")}).first->second[column] =
            VersionWithBuild(value, stack->builds().contains(name) ? stack->builds().at(name) : "");
      }
    }
  }
  Table table({"COMPONENT", "GOOD", "BAD"});
  for (const auto& [name, row] : rows) table.Add(row);
  return table;
}

Table StepsTable(const v1::BisectReport& report) {
  const std::map<v1::Outcome, std::string> words = {{v1::OUTCOME_UNSPECIFIED, "unusable"},
                                                    {v1::OUTCOME_PASS, "good"},
                                                    {v1::OUTCOME_FAIL, "bad"},
                                                    {v1::OUTCOME_INCONCLUSIVE, "undecided"}};
  Table table({"FROM THE BAD STACK", "FINDING", "ON"});
  for (const v1::BisectStep& step : report.steps())
    table.Add({absl::StrJoin(step.components(), ", "), words.at(step.outcome()),
               step.message().empty() ? "everything" : step.message()});
  return table;
}

}  // namespace

ReportOutline BisectOutline(const v1::BisectReport& report) {
  std::vector<std::string> culprits;
  for (const v1::Culprit& culprit : report.culprits()) culprits.push_back(culprit.component());
  ReportOutline outline = {
      .outcome = "INCONCLUSIVE",
      .reason = culprits.empty() ? "no culprit can be named"
                                 : "the suspicion is on " + absl::StrJoin(culprits, " and "),
      .scope = absl::StrCat("The good stack is ", report.good().name(), " and the bad one is ",
                            report.bad().name(), ". GPUs: ", FormatGpus(report.gpus()), "."),
      .caveats = {report.message()},
      .sections = {{"Culprits", CulpritsTable(report)},
                   {"To see it again", CommandsTable(report)},
                   {"The two stacks", StacksTable(report)},
                   {"Mixes that were tried", StepsTable(report)}}};
  if (report.outcome() == v1::OUTCOME_FAIL) {
    outline.outcome = "FAIL";
    outline.reason = absl::StrCat(absl::StrJoin(culprits, " and "),
                                  culprits.size() == 1 ? " is" : " are", " to blame");
  } else if (report.outcome() == v1::OUTCOME_PASS) {
    outline.outcome = "PASS";
    outline.reason = "the bad stack is not worse than the good one";
  }
  const ReportOutline whole = Outline(report.verdict());
  for (const v1::Remark& caveat : report.verdict().caveats())
    outline.caveats.push_back(caveat.message());
  if (culprits.empty() && report.outcome() != v1::OUTCOME_PASS)
    outline.sections.insert(outline.sections.begin(), whole.sections.begin(), whole.sections.end());
  std::erase_if(outline.sections,
                [](const ReportOutline::Section& section) { return section.table.empty(); });
  return outline;
}

}  // namespace gpugate
