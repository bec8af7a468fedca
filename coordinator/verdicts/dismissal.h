#ifndef GPUGATE_COORDINATOR_VERDICTS_DISMISSAL_H_
#define GPUGATE_COORDINATOR_VERDICTS_DISMISSAL_H_

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

// The nodes of `run` that `selector` matches. An error if there are none.
absl::StatusOr<std::vector<std::string>> NodesOfRun(const v1::Run& run, const std::string& selector,
                                                    const Registry& registry);

// Sets faults aside, on record.
absl::StatusOr<v1::DismissFaultsResponse> DismissRuns(const v1::DismissFaultsRequest& request,
                                                      Store& store, const Registry& registry,
                                                      const Actor& actor);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_DISMISSAL_H_
