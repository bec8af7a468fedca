#ifndef GPUGATE_COMMON_RPC_LIVE_GATE_H_
#define GPUGATE_COMMON_RPC_LIVE_GATE_H_

#include "absl/status/statusor.h"
#include "common/rpc/client.h"

namespace gpugate {

// Starts a live gate in the coordinator, shows how its rechecks go, and returns its verdict. The
// gate goes on if this process ends.
absl::StatusOr<v1::Verdict> RunLiveGate(Client& client, v1::GateRequest request);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_LIVE_GATE_H_
