#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_

#include <string>
#include <vector>

#include "formats/reports/page_html.h"
#include "gpugate/v1/rollout.pb.h"

namespace gpugate {

// Where it stands, what has become of each node, what its report found slower if it has one, and
// what a person can do next.
std::string RolloutText(const v1::Rollout& rollout);

// One sentence, with the number of nodes in each state.
std::string RolloutSummary(const v1::Rollout& rollout);

// Why the node is out, deferred or left out, or what its pass lacks. Empty if there is nothing to
// say.
std::string NoteOn(const v1::Rollout& rollout, const v1::RolloutNode& node);

// The parts of RolloutText. In the table, nodes that agree in every column share a row.
Table RolloutNodesTable(const v1::Rollout& rollout);
std::vector<Page::Command> NextSteps(const v1::Rollout& rollout);
std::string RolloutProgress(const v1::Rollout& rollout);  // Lines, for one that is running.

Table RolloutsTable(const std::vector<v1::Rollout>& rollouts);
inline std::string RolloutsText(const std::vector<v1::Rollout>& rollouts) {
  return rollouts.empty() ? "No rollouts.\n" : RolloutsTable(rollouts).Text();
}

// What happened between two states of it, as lines for a log.
std::vector<std::string> RolloutNews(const v1::Rollout& before, const v1::Rollout& after);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_TEXT_H_
