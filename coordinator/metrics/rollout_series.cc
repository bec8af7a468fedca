#include "coordinator/metrics/rollout_series.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "gpugate/v1/rollout.pb.h"

namespace gpugate {
namespace {

constexpr int kLatestRollouts = 5;

constexpr Metric kRolloutState = {"gpugate_rollout_state",
                                  "1 for the state that the rollout is in."};
constexpr Metric kRollingBack = {"gpugate_rollout_rolling_back",
                                 "Whether it is restoring the old driver."};
constexpr Metric kRolloutNodes = {"gpugate_rollout_nodes",
                                  "How many of its nodes are in each state."};
constexpr Metric kWave = {"gpugate_rollout_wave", "The wave of its present batch."};
constexpr Metric kStepTime = {"gpugate_rollout_step_timestamp_seconds",
                              "When its present batch began the step."};
constexpr Metric kHeldNode = {"gpugate_rollout_held_node", "A node that it keeps out of service."};

MetricPage::Labels WithLabel(MetricPage::Labels labels, const std::string& name,
                             const std::string& value) {
  labels.push_back({name, value});
  return labels;
}

void AddProgress(const v1::Rollout& rollout, const MetricPage::Labels& which, MetricPage& page) {
  for (int state = v1::ROLLOUT_STATE_RUNNING; state <= v1::RolloutState_MAX; ++state) {
    page.Set(kRolloutState,
             WithLabel(which, "state", EnumWord(v1::RolloutState_Name(state), "ROLLOUT_STATE_")),
             state == rollout.state() ? 1 : 0);
  }
  for (int state = v1::ROLLOUT_NODE_STATE_PENDING; state <= v1::RolloutNodeState_MAX; ++state) {
    page.Set(
        kRolloutNodes,
        WithLabel(which, "state",
                  EnumWord(v1::RolloutNodeState_Name(state), "ROLLOUT_NODE_STATE_")),
        static_cast<double>(std::ranges::count(rollout.nodes(), state, &v1::RolloutNode::state)));
  }
  page.Set(kRollingBack, which, rollout.rolling_back() ? 1 : 0);
  const v1::RolloutBatch& batch = rollout.batch();
  if (batch.step() == v1::ROLLOUT_STEP_UNSPECIFIED) return;
  page.Set(kWave, which, batch.wave());
  page.Set(kStepTime,
           WithLabel(which, "step", EnumWord(v1::RolloutStep_Name(batch.step()), "ROLLOUT_STEP_")),
           static_cast<double>(batch.step_time().seconds()));
}

// An abort forgets the rollout's outcome, so a node's own verdicts are asked too.
absl::StatusOr<bool> HasFailed(const v1::Rollout& rollout, const v1::RolloutNode& node,
                               Store& store) {
  if (node.state() == v1::ROLLOUT_NODE_STATE_SET_ASIDE) return true;
  if (!node.unproven() || rollout.state() == v1::ROLLOUT_STATE_RUNNING) return false;
  for (const int verdict : {node.verdict(), node.pair_verdict()}) {
    ASSIGN_OR_RETURN(const v1::Outcome outcome, store.OutcomeOf(verdict));
    if (outcome == v1::OUTCOME_FAIL) return true;
  }
  return rollout.outcome() == v1::OUTCOME_FAIL;
}

}  // namespace

absl::StatusOr<std::map<std::string, v1::Outcome>> AddRolloutSeries(Store& store,
                                                                    MetricPage& page) {
  ASSIGN_OR_RETURN(const std::vector<v1::StoredRollout> rollouts,
                   store.CurrentRollouts(kLatestRollouts));
  std::map<std::string, v1::Outcome> outcomes;
  for (const v1::StoredRollout& stored : rollouts) {
    v1::Rollout rollout;
    if (!rollout.ParseFromString(stored.progress())) continue;
    const MetricPage::Labels which = {{"rollout", absl::StrCat(stored.id())},
                                      {"driver", rollout.spec().driver()}};
    AddProgress(rollout, which, page);

    std::set<std::string_view> held(stored.held_nodes().begin(), stored.held_nodes().end());
    for (const v1::RolloutNode& node : rollout.nodes()) {
      const bool out = node.service() == v1::SERVICE_LEAVING || node.service() == v1::SERVICE_OUT;
      if (!out || held.erase(node.name()) == 0) continue;
      ASSIGN_OR_RETURN(const bool failed, HasFailed(rollout, node, store));
      const char* cause = rollout.state() == v1::ROLLOUT_STATE_RUNNING ? "upgrading" : "stopped";
      page.Set(kHeldNode,
               WithLabel(WithLabel(which, "node", node.name()), "cause", failed ? "failed" : cause),
               1);
      if (failed || node.unproven())
        outcomes[node.name()] = failed ? v1::OUTCOME_FAIL : v1::OUTCOME_INCONCLUSIVE;
    }
  }
  return outcomes;
}

}  // namespace gpugate
