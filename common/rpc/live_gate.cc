#include "common/rpc/live_gate.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/rpc/run_progress.h"

namespace gpugate {

absl::StatusOr<v1::Verdict> RunLiveGate(Client& client, v1::GateRequest request) {
  v1::StartGateRequest start;
  *start.mutable_gate() = std::move(request);
  ASSIGN_OR_RETURN(auto started, client.Call<v1::StartGateResponse>(start));
  v1::LiveGate gate = std::move(*started.mutable_gate());
  v1::GetLiveGateRequest get;
  get.set_id(gate.id());
  int shown = 0;
  while (gate.end_case() == v1::LiveGate::END_NOT_SET) {
    for (const int id : gate.measuring()) {
      if (id <= shown) continue;
      shown = id;
      RETURN_IF_ERROR(WaitForRun(client, id, "measuring undecided benchmarks again").status());
    }
    RETURN_IF_ERROR(Poll([&]() -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(auto now, client.Call<v1::GetLiveGateResponse>(get));
      const bool moved = !std::ranges::equal(now.gate().measuring(), gate.measuring());
      gate.Swap(now.mutable_gate());
      return moved || gate.end_case() != v1::LiveGate::END_NOT_SET;
    }));
  }
  if (gate.has_error()) return absl::AbortedError(gate.error());
  return gate.response().verdict();
}

}  // namespace gpugate
