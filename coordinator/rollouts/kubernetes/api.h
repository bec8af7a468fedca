#ifndef GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_API_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_API_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/kubernetes/objects.h"

namespace gpugate::kubernetes {

// A kind of object, across all namespaces.
struct Resource {
  std::string_view path;  // Such as "/api/v1/nodes".
  std::string_view name;  // As kubectl takes it.
};

inline constexpr Resource kNodes = {.path = "/api/v1/nodes", .name = "nodes"};
inline constexpr Resource kPods = {.path = "/api/v1/pods", .name = "pods"};

// The owner, in an object's managedFields, of what gpugate writes.
inline constexpr std::string_view kFieldManager = "gpugate";

// Either `names` or selectors, or neither for every object.
struct Query {
  Resource resource;
  std::vector<std::string> names;
  std::string labels;
  std::string fields;
};

// A cluster's API server. Unavailable is worth trying again.
class Api {
 public:
  virtual ~Api() = default;

  // A name or a kind that the cluster lacks has no objects.
  virtual absl::StatusOr<Objects> List(const Query& query) const = 0;

  // Stores the objects that `edit` changes, which must belong to no namespace. One that somebody
  // else changed in the meantime is read and edited again, so that no change is lost.
  absl::Status Edit(const Query& query, const std::function<void(Object&)>& edit) const;

 private:
  // Aborted if any has changed or gone since it was read. The others are still stored.
  virtual absl::Status Replace(const Resource& resource, const Objects& objects) const = 0;
};

// Through kubectl; or directly, in a pod that has a service account's token and no kubeconfig.
// Either argument may be empty.
absl::StatusOr<std::unique_ptr<Api>> Connect(const std::string& kubeconfig,
                                             const std::string& context);

}  // namespace gpugate::kubernetes

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_KUBERNETES_API_H_
