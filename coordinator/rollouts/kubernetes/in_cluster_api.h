#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/kubernetes/objects.h"

namespace gpugate::kubernetes {

// One GET from inside a pod, whose image has neither kubectl nor curl. `service_account` holds
// `token` and `ca.crt`, which are read each time because the kubelet replaces them.
absl::StatusOr<Object> GetInCluster(const std::filesystem::path& service_account,
                                    const std::string& path);

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_
