#ifndef GPUGATE_COORDINATOR_METRICS_ROLLOUT_SERIES_H_
#define GPUGATE_COORDINATOR_METRICS_ROLLOUT_SERIES_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Adds the series of the rollouts that hold nodes, and of the latest few. Returns the outcome of
// each node that is out of service because it failed, or because it has yet to pass on its new
// driver.
absl::StatusOr<std::map<std::string, v1::Outcome>> AddRolloutSeries(Store& store, MetricPage& page);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_ROLLOUT_SERIES_H_
