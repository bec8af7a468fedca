// What acting on nodes, and the lease that allows it, do to a rollout. Nothing here does any I/O.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ACTIONS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ACTIONS_H_

#include "absl/time/time.h"
#include "coordinator/rollouts/rollout.h"

namespace gpugate {

// A question changes nothing, so it is neither stored nor waited for.
inline bool IsQuestion(const v1::RolloutAction& action) {
  return action.kind() > v1::RolloutAction::KIND_FINISH;
}

// Records that the lease's holder is about to carry out `action`. Needs a rollout with no action.
void BeginAction(v1::Rollout& rollout, v1::RolloutAction action, absl::Time now);

// Records how the rollout's action ended, whoever holds the lease by now.
void EndAction(v1::Rollout& rollout, const v1::RolloutActionResult& result, absl::Time now);

// Stops a running rollout for an error. Any other gives up its lease, since it cannot even tell the
// back end that it has stopped.
void RecordError(v1::Rollout& rollout, const std::string& error);

// The lease's holder has gone silent, or has been heard again.
void LapseLease(v1::Rollout& rollout);
void RestoreLease(v1::Rollout& rollout);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ACTIONS_H_
