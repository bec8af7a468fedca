#ifndef GPUGATE_COORDINATOR_ROLLOUTS_OPERATOR_COMMANDS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_OPERATOR_COMMANDS_H_

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "coordinator/rollouts/rollout.h"
#include "gpugate/v1/rollout_service.pb.h"

namespace gpugate {

// Applies RESUME, ROLLBACK, RELEASE, PAUSE or ABORT, with the request's limits. The caller gives
// out the lease. After an error, `rollout` is to be thrown away. Does no I/O.
absl::Status ApplyCommand(const v1::ChangeRolloutRequest& request, const Fleet& fleet,
                          absl::Time now, v1::Rollout& rollout);

// Whether somebody has to act on nodes after it.
inline bool NeedsLease(v1::ChangeRolloutRequest::Command command) {
  return command >= v1::ChangeRolloutRequest::COMMAND_RESUME &&
         command <= v1::ChangeRolloutRequest::COMMAND_RELEASE;
}

// The limits other than `max_unavailable`, which depends on the number of nodes.
void ApplyLimits(const v1::RolloutLimits& limits, v1::RolloutSpec& spec);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_OPERATOR_COMMANDS_H_
