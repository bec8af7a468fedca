#ifndef GPUGATE_COORDINATOR_ROLLOUTS_FOLLOWER_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_FOLLOWER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/client.h"
#include "coordinator/rollouts/backend.h"

namespace gpugate {

// Prints a rollout's news on standard error until nobody holds its lease, and returns it as it then
// stands. With a `backend`, this process is the `holder` of that lease and acts on the nodes: a
// stop signal then pauses the rollout, and Aborted means that somebody else has taken it. Without
// one, a stop signal only ends the following.
absl::StatusOr<v1::Rollout> Follow(Client& client, v1::Rollout rollout, const std::string& holder,
                                   const std::shared_ptr<Backend>& backend);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_FOLLOWER_H_
