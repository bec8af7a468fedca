// Which nodes go when. Nothing here does any I/O.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_PLAN_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_PLAN_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/rollout.h"

namespace gpugate {

// A number of nodes, written as "4" or as "10%".
struct Share {
  // `flag` names where the text came from, for the error.
  static absl::StatusOr<Share> Parse(std::string_view text, std::string_view flag);

  // Not rounded, and not limited to `total`.
  double Of(size_t total) const {
    return percent ? value * static_cast<double>(total) / 100 : value;
  }

  double value = 0;
  bool percent = false;
};

// Each says how many nodes of every model have been upgraded by the end of its wave.
absl::StatusOr<std::vector<Share>> ParseWaves(std::string_view text);

// How many of `total` nodes may be out at once. A percentage always leaves room for a pair.
int CapOf(const Share& max_unavailable, size_t total);

// Adds the chosen nodes to a new rollout. Those with no driver, or with the new one, are left out.
void Enrol(const Fleet& chosen, v1::Rollout& rollout);

// Gives each pending node its wave, and sets the spec's `max_unavailable`. A wave has two nodes of
// a model or none, wherever the model has two, so that every node has a partner.
void PlanWaves(const std::vector<Share>& waves, const Share& max_unavailable, const Fleet& fleet,
               v1::Rollout& rollout);

// The nodes whose turn it is: pending ones, or those of a wave that has only its bake left. Empty
// at the end.
RolloutNodes DueNodes(v1::Rollout& rollout);

// As many of `due` as can share a baseline, and may be out of service at once. Empty if the nodes
// that are out already leave no room.
RolloutNodes ChooseBatch(const v1::Rollout& rollout, RolloutNodes due);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_PLAN_H_
