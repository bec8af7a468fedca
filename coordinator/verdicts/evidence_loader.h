#ifndef GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_
#define GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

inline constexpr std::string_view kDefaultBaseline = "default";

struct GateOptions {
  absl::Time now;
  bool admitting = false;  // See Policy.
};

struct GateResult {
  v1::GateResponse response;
  std::vector<std::string> nodes;  // Those that were judged.
};

// Gathers the trials that `request` names, judges them, and says what to measure next.
absl::StatusOr<GateResult> RunGate(const v1::GateRequest& request, Store& store,
                                   const Registry& registry, const GateOptions& options);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_EVIDENCE_LOADER_H_
