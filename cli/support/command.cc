#include "cli/support/command.h"

#include <algorithm>
#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "common/model/results.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"
#include "formats/reports/results_csv.h"
#include "formats/reports/results_text.h"
#include "formats/reports/verdict_formats.h"

namespace gpugate {

void AddFormatFlag(Flags& flags, std::string& format, std::vector<std::string> more_formats) {
  format = "table";
  more_formats.insert(more_formats.begin(), {"table", "json"});
  flags.Add("--format", format, "How to print the result", {.choices = more_formats});
}

void AddVerdictFormatFlag(Flags& flags, std::string& format) {
  AddFormatFlag(flags, format, {"markdown", "junit", "html"});
}

void AddNodesFlag(Flags& flags, std::string& selector) {
  flags.Add("--nodes", selector, "Names and labels, such as 'gpu-1*,rack=a'");
}

void AddRunArgument(Flags& flags, int& id, bool required) {
  flags.Add("run", id, required ? "The run's number" : "The run's number; by default the latest", 1,
            std::numeric_limits<int>::max(), required);
}

void AddTimeoutFlag(Flags& flags, absl::Duration& timeout) {
  flags.Add("--benchmark-timeout", timeout,
            "How long one benchmark may take before its runner is killed");
}

void PrintResults(std::span<const v1::Trial> trials, const std::string& format) {
  if (format == "table") {
    std::cout << ResultsText(trials);
    return;
  }
  // A program is reading standard output, but a person should still be told.
  std::cerr << NoGpuNotice(trials);
  if (format == "csv") {
    ResultsCsvWriter csv(std::cout);
    csv.WriteHeader();
    for (const v1::Trial& trial : trials) csv.Write(trial);
    return;
  }
  v1::Results results;
  results.mutable_trials()->Assign(trials.begin(), trials.end());
  std::cout << Json(results);
}

void PrintVerdict(const v1::Verdict& verdict, const std::string& format) {
  if (format == "table") std::cout << VerdictText(verdict);
  if (format == "json") std::cout << Json(verdict);
  if (format == "markdown") std::cout << VerdictMarkdown(verdict);
  if (format == "junit") std::cout << VerdictJunit(verdict);
  if (format == "html") std::cout << VerdictHtml(verdict);
}

absl::StatusOr<ExitStatus> ShowVerdict(Client& client, v1::Verdict verdict,
                                       const std::string& format) {
  if (format == "json" || format == "junit") {
    RETURN_IF_ERROR(client.MakeWhole(verdict));
  }
  PrintVerdict(verdict, format);
  return ExitStatusOf(verdict.outcome());
}

ExitStatus ExitStatusOf(v1::Outcome outcome) {
  if (outcome == v1::OUTCOME_PASS) return kExitPass;
  return outcome == v1::OUTCOME_FAIL ? kExitFail : kExitInconclusive;
}

ExitStatus ExitStatusOf(std::span<const v1::Trial> trials) {
  return std::ranges::any_of(trials, CountFailures) ? kExitFail : kExitPass;
}

}  // namespace gpugate
