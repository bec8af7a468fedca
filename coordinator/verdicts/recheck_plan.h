#ifndef GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_
#define GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"
#include "coordinator/verdicts/evidence_loader.h"

namespace gpugate {

// Refuses a request that names a run as a recheck twice, or one that is none.
absl::Status CheckRechecks(const v1::GateRequest& request, Store& store);

// Adds the runs that could settle the response's verdict. Each is a suspect's own run again, for
// only the benchmarks in doubt, on nodes that are online and have looks left. If a drift was taken
// out of a suspect, a run of the controls comes first.
absl::Status PlanRechecks(const v1::GateRequest& request, const EvidenceLoader& loader,
                          const Registry& registry, Store& store, v1::GateResponse& response);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_
