#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/period_flags.h"
#include "common/base/text.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string RunsText(const std::vector<v1::Run>& runs) {
  if (runs.empty()) return "No runs.\n";
  Table table({"RUN", "CREATED", "STATE", "SUITE", "STACK", "NODES", "TRIALS", "FAILED RESULTS",
               "BY", "MEASURED"});
  for (const v1::Run& run : runs) {
    int trials = 0;
    int failures = 0;
    for (const v1::Task& task : run.tasks()) {
      trials += task.trials_done();
      failures += task.failed_results();
    }
    const v1::RunSpec& spec = run.spec();
    table.Add(
        {absl::StrCat(run.id()), FormatTime(run.create_time()),
         EnumWord(v1::RunState_Name(run.state()), "RUN_STATE_"),
         absl::StrCat(spec.suite(), spec.group().empty() ? "" : ", by ", spec.group(),
                      spec.recheck() ? " (recheck)" : "", spec.control() ? " (controls)" : ""),
         spec.stack(), absl::StrCat(run.tasks_size()),
         absl::StrCat(trials, "/", spec.trials() * run.tasks_size()), absl::StrCat(failures),
         run.created_by(), run.has_start_time() ? FormatTime(run.start_time()) : ""});
  }
  return table.Text();
}

class Runs final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--limit", limit_, "How many of the latest to show; 20 unless --since is given", 1,
              std::numeric_limits<int>::max());
    coordinator_.Declare(flags);
    period_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    v1::ListRunsRequest request;
    RETURN_IF_ERROR(period_.PutInto(request));
    ASSIGN_OR_RETURN(const std::vector<v1::Run> runs,
                     client->CallPages(request, &v1::ListRunsResponse::mutable_runs,
                                       period_.MostToShow(limit_)));
    v1::ListRunsResponse list;
    list.mutable_runs()->Assign(runs.begin(), runs.end());
    std::cout << (format_ == "json" ? Json(list) : RunsText(runs));
    return kExitPass;
  }

 private:
  int limit_ = 0;
  CoordinatorFlags coordinator_;
  PeriodFlags period_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> RunsCommand() { return std::make_unique<Runs>(); }

}  // namespace gpugate
