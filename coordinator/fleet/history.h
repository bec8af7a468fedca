#ifndef GPUGATE_COORDINATOR_FLEET_HISTORY_H_
#define GPUGATE_COORDINATOR_FLEET_HISTORY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Oldest first, without rechecks. Files may be imported in any order.
absl::StatusOr<std::vector<TrialSet>> SetsInOrderOfTime(Store& store, const std::string& node);

// One node's results for the benchmarks that match a pattern, over its latest `runs` in `period`.
absl::StatusOr<std::vector<v1::HistorySeries>> ReadHistory(Store& store, const std::string& node,
                                                           const std::string& benchmark,
                                                           const Period& period, int runs);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_FLEET_HISTORY_H_
