#ifndef GPUGATE_COORDINATOR_RUNS_GROUPS_H_
#define GPUGATE_COORDINATOR_RUNS_GROUPS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// Whether the run's collectives span nodes.
bool SpansNodes(const v1::RunSpec& spec);

absl::Status CheckGrouping(const v1::RunSpec& spec);

// Returns a queued task for each of `nodes`, which are in name order, and gives each its group.
// Only nodes with the same GPUs are paired, or compared by the suite "links". If no other node has
// a node's GPUs, its task is incomplete from the start.
absl::StatusOr<std::vector<v1::Task>> FormTasks(const v1::RunSpec& spec,
                                                const std::vector<v1::Node>& nodes);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RUNS_GROUPS_H_
