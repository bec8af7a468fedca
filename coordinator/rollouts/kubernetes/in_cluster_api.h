#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/kubernetes/api.h"

namespace gpugate::kubernetes {

// The folder of a pod's `token` and `ca.crt`, and the variable that names another.
inline constexpr const char* kUsualServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
inline constexpr const char* kServiceAccountVariable = "GPUGATE_SERVICE_ACCOUNT";

// The cluster from inside a pod, whose image has no kubectl. The files of `service_account` are
// read for each call, because the kubelet replaces them.
std::unique_ptr<Api> InClusterApi(std::filesystem::path service_account);

// One GET of such a pod's.
absl::StatusOr<Object> GetInCluster(const std::filesystem::path& service_account,
                                    const std::string& path);

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_IN_CLUSTER_API_H_
