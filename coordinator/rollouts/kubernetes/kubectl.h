#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/kubernetes/api.h"

namespace gpugate::kubernetes {

// The cluster as the user's own kubectl reaches it, which brings every way of signing in along.
class Kubectl final : public Api {
 public:
  // Either may be empty, for kubectl's default.
  static absl::StatusOr<std::unique_ptr<Api>> Find(const std::string& kubeconfig,
                                                   const std::string& context);

  absl::StatusOr<Objects> List(const Query& query) const override;

 private:
  explicit Kubectl(std::vector<std::string> command) : command_(std::move(command)) {}

  absl::Status Replace(const Resource& resource, const Objects& objects) const override;
  absl::StatusOr<std::string> Run(const std::vector<std::string>& arguments) const;

  std::vector<std::string> command_;
};

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_KUBECTL_H_
