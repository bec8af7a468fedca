#ifndef GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_
#define GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"
#include "coordinator/verdicts/evidence_loader.h"

namespace gpugate {

// The nodes that may be measured again: those that are online and have looks left.
absl::StatusOr<std::set<std::string>> NodesWithBudget(const v1::GateRequest& request,
                                                      const std::vector<v1::Node>& nodes,
                                                      Store& store);

// Adds the runs that could settle the response's verdict. Each is a suspect's own run again, for
// only the benchmarks in doubt.
absl::Status PlanRechecks(const EvidenceLoader& loader, const std::set<std::string>& available,
                          Store& store, v1::GateResponse& response);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_RECHECK_PLAN_H_
