// Which nodes that stay in service are measured beside a batch, as its controls or as a partner.
// None is ever drained for that. Nothing here does any I/O.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_CONTROLS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_CONTROLS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "coordinator/rollouts/step.h"

namespace gpugate {

// Of each kind of node in a batch. Fewer than the least cannot check each other.
inline constexpr size_t kMostControls = 16;
inline constexpr size_t kFewestControls = 2;

// Nodes that could be controls for `batch` if they are idle, best first: those on its old driver,
// then those that have passed on the new one.
std::vector<std::string> ControlCandidates(const v1::Rollout& rollout, const RolloutNodes& batch,
                                           const Observations& seen);

// The controls among the `idle` candidates.
std::vector<std::string> ChooseControls(const std::vector<std::string>& candidates,
                                        const Reasons& idle, const std::string& old_driver,
                                        const Fleet& fleet);

// The nodes that finished `run` and could be measured again, with the same driver.
std::vector<std::string> EarlierControls(const v1::Rollout& rollout, int run,
                                         const Observations& seen);

// As many of `nodes` as pair off with like nodes.
std::vector<std::string> PairOff(const std::vector<std::string>& nodes, const Fleet& fleet);

// Those of `nodes` whose whole group in `run` is among them. The coordinator pairs by name, so
// leaving out whole pairs keeps the others as they were.
std::vector<std::string> WholeGroups(const std::vector<std::string>& nodes, const v1::Run& run);

// Nodes that could lend themselves to `node` as its partner if they are idle, best first.
std::vector<std::string> PartnerCandidates(const v1::Rollout& rollout, const v1::RolloutNode& node,
                                           const Observations& seen);

// Runs in which pairs like `node` were measured on its old driver, newest first.
std::vector<int> LikePairRuns(const v1::Rollout& rollout, const v1::RolloutNode& node);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_CONTROLS_H_
