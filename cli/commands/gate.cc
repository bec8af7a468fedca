#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/model/policy_file.h"
#include "common/rpc/live_gate.h"
#include "common/rpc/run_progress.h"

namespace gpugate {
namespace {

// The candidate may be among the runs that are still going.
absl::Status WaitForUnfinishedRuns(Client& client) {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> runs, client.ListRuns(/*most=*/100));
  for (const v1::Run& run : runs) {
    if (run.state() >= v1::RUN_STATE_DONE) continue;
    RETURN_IF_ERROR(WaitForRun(client, run.id(), absl::StrCat("run ", run.id())).status());
  }
  return absl::OkStatus();
}

class Gate final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--baseline", baseline_, "The trials before, such as 'driver=570.*' or run=3");
    flags.Add("--candidate", candidate_, "The trials after", {.required = true});
    flags.Add("--wait", wait_, "Wait for unfinished runs, and measure what is undecided again");
    AddNodesFlag(flags, selector_);
    coordinator_.Declare(flags);
    policy_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    v1::GateRequest request;
    request.set_baseline(baseline_);
    request.set_candidate(candidate_);
    request.set_nodes(selector_);
    request.set_summary(true);
    ASSIGN_OR_RETURN(*request.mutable_policy(), policy_.Load());

    v1::GateResponse response;
    if (wait_) {
      RETURN_IF_ERROR(WaitForUnfinishedRuns(*client));
      ASSIGN_OR_RETURN(*response.mutable_verdict(), RunLiveGate(*client, request));
    } else {
      ASSIGN_OR_RETURN(response, client->Call<v1::GateResponse>(request));
    }
    ASSIGN_OR_RETURN(const ExitStatus status, ShowVerdict(*client, response.verdict(), format_));
    if (!response.rechecks().empty()) std::cerr << "\n--wait measures the undecided ones again.\n";
    return status;
  }

 private:
  std::string baseline_ = "baseline=default";
  std::string candidate_;
  PolicyFlags policy_;
  bool wait_ = false;
  std::string selector_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> GateCommand() { return std::make_unique<Gate>(); }

}  // namespace gpugate
