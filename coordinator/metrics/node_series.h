// The series that say how a node is, apart from what it has measured.

#ifndef GPUGATE_COORDINATOR_METRICS_NODE_SERIES_H_
#define GPUGATE_COORDINATOR_METRICS_NODE_SERIES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/metrics/summary.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// `in_rollout` is unspecified unless a rollout doubts the node.
void AddNodeSeries(const v1::Node& node, const NodeSummary& summary, v1::Outcome in_rollout,
                   absl::Time now, MetricPage& page);

// Leaves out the nodes that have been removed.
void AddLinkSeries(const v1::LinkReport& report, absl::FunctionRef<bool(const std::string&)> exists,
                   MetricPage& page);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_NODE_SERIES_H_
