#ifndef GPUGATE_COMMON_RPC_LIVE_GATE_H_
#define GPUGATE_COMMON_RPC_LIVE_GATE_H_

#include "absl/status/statusor.h"
#include "common/rpc/client.h"

namespace gpugate {

// Judges; and while the verdict is inconclusive and the coordinator has suspects left to measure
// again, has them measured and judges again.
absl::StatusOr<v1::Verdict> RunLiveGate(Client& client, v1::GateRequest request);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_LIVE_GATE_H_
