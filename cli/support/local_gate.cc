#include "cli/support/local_gate.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/rpc/live_gate.h"
#include "common/rpc/run_progress.h"
#include "formats/reports/results_text.h"

namespace gpugate {

absl::StatusOr<v1::CheckReport> MeasureHere(Client& client, const v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(v1::Run run, client.CreateRun(spec));
  ASSIGN_OR_RETURN(run, WaitForRun(client, run.id(), "measuring"));
  RETURN_IF_ERROR(CheckDone(run));
  ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, client.ListTrials(run.id()));
  v1::CheckReport report;
  report.set_run(run.id());
  report.set_gpu_measured(NoGpuNotice(trials).empty());
  report.mutable_trials()->Assign(trials.begin(), trials.end());
  return report;
}

absl::Status JudgePairs(Client& client, const v1::RunSpec& spec, const v1::Policy& policy,
                        v1::CheckReport& report) {
  v1::GateRequest gate;
  gate.set_baseline(absl::StrCat("run=", report.run(), ",stack=", spec.stack()));
  gate.set_candidate(absl::StrCat("run=", report.run(), ",stack=", spec.against()));
  *gate.mutable_policy() = policy;
  gate.set_allow_no_gpu(true);
  ASSIGN_OR_RETURN(*report.mutable_verdict(), RunLiveGate(client, gate));
  for (const int run : report.verdict().candidate_runs()) {
    if (run == report.run()) continue;
    ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, client.ListTrials(run));
    report.mutable_trials()->Add(trials.begin(), trials.end());
  }
  return absl::OkStatus();
}

}  // namespace gpugate
