#ifndef GPUGATE_COORDINATOR_GATEKEEPER_H_
#define GPUGATE_COORDINATOR_GATEKEEPER_H_

#include "absl/status/statusor.h"
#include "coordinator/scheduler/registry.h"
#include "coordinator/store/store.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

inline constexpr std::string_view kDefaultBaseline = "default";

// Gathers the trials that `request` names, judges them, and says what to measure next.
absl::StatusOr<v1::GateResponse> RunGate(const v1::GateRequest& request, Store& store,
                                         const Registry& registry, absl::Time now);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_GATEKEEPER_H_
