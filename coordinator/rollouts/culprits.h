#ifndef GPUGATE_COORDINATOR_ROLLOUTS_CULPRITS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_CULPRITS_H_

#include <string>

#include "coordinator/rollouts/rollout.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// The nodes that a failed verdict is about. None if it is about a model as a whole.
Reasons Culprits(const v1::Verdict& verdict);

// What a person could do so that a resumed rollout gets past a verdict that is not a pass.
std::string WayPast(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_CULPRITS_H_
