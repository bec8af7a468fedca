#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_UPGRADE_SLOTS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_UPGRADE_SLOTS_H_

#include <string_view>

#include "absl/status/status.h"
#include "coordinator/rollouts/kubernetes/objects.h"

namespace gpugate::kubernetes {

// Where the GPU Operator says how far a node's driver upgrade has come.
inline constexpr std::string_view kUpgradeStateLabel = "nvidia.com/gpu-driver-upgrade-state";

// Whether the GPU Operator will ever start to upgrade another node, under the limits of its
// ClusterPolicy. `nodes` are all of the cluster's GPU nodes. FailedPrecondition if failed upgrades
// have used up maxParallelUpgrades. Unavailable, since that may pass, if cordoned and unready nodes
// have used up maxUnavailable.
absl::Status CheckUpgradeSlots(const Object& policy, const Objects& nodes);

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_UPGRADE_SLOTS_H_
