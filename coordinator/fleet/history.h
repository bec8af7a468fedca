#ifndef GPUGATE_COORDINATOR_FLEET_HISTORY_H_
#define GPUGATE_COORDINATOR_FLEET_HISTORY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"

namespace gpugate {

// One node's results for the benchmarks that match a pattern, over its latest `runs` runs.
absl::StatusOr<std::vector<v1::HistorySeries>> ReadHistory(Store& store, const std::string& node,
                                                           const std::string& benchmark, int runs);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_FLEET_HISTORY_H_
