// What a rollout must be before anybody acts on it.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ADMISSION_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ADMISSION_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/backend.h"
#include "gpugate/v1/rollout_service.pb.h"

namespace gpugate {

// Names and versions come from agents and callers, and must not pass for options or patterns.
absl::Status CheckArgument(std::string_view what, const std::string& text);

absl::Status CheckSpec(const v1::RolloutSpec& spec);

// Checks all that a back end may make into an argument or write to a cluster, whoever wrote it.
absl::Status CheckRollout(const v1::Rollout& rollout);

// A cluster has one ClusterPolicy, so two rollouts would fight over its version.
absl::Status CheckPolicyIsFree(const v1::Rollout& rollout, const v1::Rollout& other);

// Plans the rollout of `request` for the `chosen` nodes of `fleet`, beside the `others` that exist,
// and changes nothing.
absl::StatusOr<v1::Rollout> PlanRollout(const v1::StartRolloutRequest& request, const Fleet& chosen,
                                        const Fleet& fleet, Backend& backend,
                                        const std::vector<v1::Rollout>& others);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ADMISSION_H_
