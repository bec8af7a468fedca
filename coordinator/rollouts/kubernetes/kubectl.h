#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/kubernetes/objects.h"

namespace gpugate::kubernetes {

// The cluster as the user's own kubectl reaches it, which brings every way of signing in along.
// Unavailable is worth trying again; NotFound is a kind of resource that the cluster lacks.
class Kubectl {
 public:
  // Either may be empty, for kubectl's default.
  static absl::StatusOr<Kubectl> Find(const std::string& kubeconfig, const std::string& context);

  // `kubectl get ARGUMENTS...`, always as a list.
  absl::StatusOr<Object> Get(const std::vector<std::string>& arguments) const;

  // Stores the objects of Get(`arguments`) that `edit` changes. One that somebody else changed in
  // the meantime is read and edited again, so that no change is lost.
  absl::Status Edit(const std::vector<std::string>& arguments,
                    const std::function<void(Object&)>& edit) const;

 private:
  explicit Kubectl(std::vector<std::string> command) : command_(std::move(command)) {}

  absl::StatusOr<std::string> Run(const std::vector<std::string>& arguments) const;

  std::vector<std::string> command_;
};

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_
