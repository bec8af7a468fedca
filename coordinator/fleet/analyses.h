// Loads what the gate needs to find a fleet's outliers and changes.

#ifndef GPUGATE_COORDINATOR_FLEET_ANALYSES_H_
#define GPUGATE_COORDINATOR_FLEET_ANALYSES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"
#include "gate/run_summary.h"

namespace gpugate {

// Adds the runs that show the node as it is now to `runs`, newest first: the latest of each suite,
// on the stacks that it still has.
absl::Status LoadLatestRuns(Store& store, const std::string& node,
                            std::vector<SummarisedRun>& runs);

// The same for one run, which the node may not have been in.
absl::Status LoadRun(Store& store, const std::string& node, int run,
                     std::vector<SummarisedRun>& runs);

absl::StatusOr<v1::FindOutliersResponse> FindStoredOutliers(const v1::FindOutliersRequest& request,
                                                            Store& store, const Registry& registry);

absl::StatusOr<v1::FindChangesResponse> FindStoredChanges(const v1::FindChangesRequest& request,
                                                          Store& store, const Registry& registry);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_FLEET_ANALYSES_H_
