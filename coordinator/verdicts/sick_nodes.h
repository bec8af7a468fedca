#ifndef GPUGATE_COORDINATOR_VERDICTS_SICK_NODES_H_
#define GPUGATE_COORDINATOR_VERDICTS_SICK_NODES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Those of `nodes` that `run` shows to be sick, as gate/sickness.h has it, each with the reason.
// The other nodes of `run` and those of `peer_run`, which may be zero, are their peers.
absl::StatusOr<std::map<std::string, std::string>> FindSickNodes(
    const std::vector<std::string>& nodes, int run, int peer_run, const v1::Policy& policy,
    Store& store);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_SICK_NODES_H_
