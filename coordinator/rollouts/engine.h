#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ENGINE_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ENGINE_H_

#include "absl/status/statusor.h"
#include "common/rpc/client.h"
#include "coordinator/rollouts/backend.h"
#include "coordinator/rollouts/rollout_repository.h"

namespace gpugate {

// Drives the rollout that `repository` has just saved until it stops or ends, and returns it as it
// then stands. Aborted if another process takes it over.
//
// It moves in small steps, each of which reads the stored rollout, does one thing that is safe to
// repeat, and saves. What is about to be done to a node is saved before it is done. So a crash at
// any point needs no recovery: the next process takes the same step again.
absl::StatusOr<v1::Rollout> Drive(Client& client, RolloutRepository& repository, Backend& backend);

// Frees the batch's GPUs sooner, if it can. A run that is left to finish does no harm.
void CancelBatchRun(Client& client, const v1::Rollout& rollout);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ENGINE_H_
