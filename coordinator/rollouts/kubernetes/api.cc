#include "coordinator/rollouts/kubernetes/api.h"

#include <unistd.h>

#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/environment.h"
#include "coordinator/rollouts/kubernetes/in_cluster_api.h"
#include "coordinator/rollouts/kubernetes/kubectl.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate::kubernetes {

absl::Status Api::Edit(const Query& query, const std::function<void(Object&)>& edit) const {
  constexpr int kMostConflicts = 10;
  absl::Status status;
  for (int attempt = 0; attempt < kMostConflicts; ++attempt) {
    ASSIGN_OR_RETURN(const Objects objects, List(query));
    Objects changed;
    for (const Object& before : objects) {
      Object after = before;
      edit(after);
      if (!google::protobuf::util::MessageDifferencer::Equals(before, after)) {
        changed.push_back(std::move(after));
      }
    }
    if (changed.empty()) return absl::OkStatus();
    // Each object carries the resourceVersion that it was read at.
    status = Replace(query.resource, changed);
    if (!absl::IsAborted(status)) return status;
  }
  return absl::UnavailableError(status.message());
}

absl::StatusOr<std::unique_ptr<Api>> Connect(const std::string& kubeconfig,
                                             const std::string& context) {
  Environment environment = CurrentEnvironment();
  const auto readable = [](const std::string& file) { return access(file.c_str(), R_OK) == 0; };
  const bool has_kubeconfig = !kubeconfig.empty() || !context.empty() ||
                              !environment["KUBECONFIG"].empty() ||
                              readable(environment["HOME"] + "/.kube/config");
  std::string account = environment[kServiceAccountVariable];
  if (account.empty()) account = kUsualServiceAccount;
  if (!has_kubeconfig && !environment["KUBERNETES_SERVICE_HOST"].empty() &&
      readable(account + "/token")) {
    return InClusterApi(account);
  }
  return Kubectl::Find(kubeconfig, context);
}

}  // namespace gpugate::kubernetes
