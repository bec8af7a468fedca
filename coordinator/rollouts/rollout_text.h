#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_

#include <string>
#include <vector>

#include "gpugate/v1/rollout.pb.h"

namespace gpugate {

// Where it stands, what has become of each node, and what a person can do next.
std::string RolloutText(const v1::Rollout& rollout);

std::string RolloutsText(const std::vector<v1::Rollout>& rollouts);

// What happened between two saves, as lines for a log.
std::vector<std::string> RolloutNews(const v1::Rollout& before, const v1::Rollout& after);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_
