#include "common/rpc/live_gate.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/text.h"
#include "common/rpc/run_progress.h"

namespace gpugate {

absl::StatusOr<v1::Verdict> RunLiveGate(Client& client, v1::GateRequest request) {
  while (true) {
    ASSIGN_OR_RETURN(const v1::GateResponse response, client.Call<v1::GateResponse>(request));
    if (response.rechecks().empty()) return response.verdict();
    std::vector<v1::Run> runs;
    for (const v1::RunSpec& spec : response.rechecks()) {
      ASSIGN_OR_RETURN(runs.emplace_back(), client.CreateRun(spec));
    }
    for (const v1::Run& run : runs) {
      const std::string label =
          "measuring " + Counted(run.spec().benchmarks_size(), "undecided benchmark") + " again";
      // A node that drops out simply stays a suspect, but a cancellation is a person saying stop.
      ASSIGN_OR_RETURN(const v1::Run ended, WaitForRun(client, run.id(), label));
      if (ended.state() == v1::RUN_STATE_CANCELLED) return CheckDone(ended);
      request.add_rechecks(run.id());
    }
  }
}

}  // namespace gpugate
