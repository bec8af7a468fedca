#ifndef GPUGATE_COORDINATOR_VERDICTS_STORED_GATE_H_
#define GPUGATE_COORDINATOR_VERDICTS_STORED_GATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

struct GateResult {
  v1::GateResponse response;
  std::vector<std::string> nodes;  // Those that were judged.
  std::vector<TrialSet> failed;    // For Store::AddVerdict.
  int latest_recheck = 0;
  std::vector<int> measuring;  // Rechecks that have yet to end. It then asks for no more.
};

// Judges the stored trials that `request` names, and says what to measure next. It stores a first
// baseline if the request asks for that, and leaves the verdict for the caller to store.
absl::StatusOr<GateResult> RunGate(const v1::GateRequest& request, Store& store,
                                   const Registry& registry, const Actor& actor);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_STORED_GATE_H_
