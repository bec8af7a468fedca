#include "coordinator/rollouts/actions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"

namespace gpugate {
namespace {

using Action = v1::RolloutAction;

// The longest that a site's command other than `upgrade` and `rollback` may take.
constexpr absl::Duration kLongestCommand = absl::Minutes(10);
// A call to a Kubernetes API server ends with its process, or just after.
constexpr absl::Duration kLongestApiCall = absl::Seconds(30);

RolloutNodes NodesOf(const Action& action, v1::Rollout& rollout) {
  RolloutNodes nodes;
  for (v1::RolloutNode& node : *rollout.mutable_nodes()) {
    if (std::ranges::count(action.nodes(), node.name()) > 0) nodes.push_back(&node);
  }
  return nodes;
}

void EndChange(v1::Rollout& rollout, const Action& action, const v1::RolloutActionResult& result,
               absl::Time now) {
  bool still_wanted = rollout.batch().step() == v1::ROLLOUT_STEP_CHANGE_DRIVER;
  for (v1::RolloutNode* node : NodesOf(action, rollout)) {
    v1::DriverChange& change = *node->mutable_change();
    still_wanted &= change.driver() == WantedDriver(rollout, *node);
    *change.mutable_time() = ToTimestamp(now);
    if (result.again()) continue;
    change.set_answer(result.error().empty() ? v1::DriverChange::ANSWER_SUCCEEDED
                                             : v1::DriverChange::ANSWER_FAILED);
  }
  if (!still_wanted || result.again()) return;
  // If some nodes may fail, what the agents report will tell which did.
  const bool may_fail =
      std::cmp_less(NodesThatAre(v1::ROLLOUT_NODE_STATE_SET_ASIDE, rollout).size(),
                    rollout.spec().max_failed_nodes());
  if (result.error().empty() || (result.partial() && may_fail)) {
    BeginStep(rollout, v1::ROLLOUT_STEP_AWAIT_DRIVER, now);
  } else if (!action.superseded()) {
    RecordError(rollout, result.error());
  }
}

void EndRollout(v1::Rollout& rollout, const std::string& note) {
  rollout.set_state(rollout.rolling_back() ? v1::ROLLOUT_STATE_ROLLED_BACK
                                           : v1::ROLLOUT_STATE_DONE);
  rollout.set_outcome(rollout.has_undo() ? v1::OUTCOME_FAIL : v1::OUTCOME_PASS);
  rollout.set_verdict(rollout.undo().verdict());
  const std::string& failure = rollout.undo().reason();
  rollout.set_reason(
      absl::StrCat(failure, failure.empty() || note.empty() ? "" : "; ", Printable(note)));
}

}  // namespace

void BeginAction(v1::Rollout& rollout, Action action, absl::Time now) {
  absl::Duration limit = kLongestCommand;
  if (action.kind() == Action::KIND_CHANGE_DRIVER) {
    limit = ToDuration(rollout.spec().upgrade_timeout());
    for (v1::RolloutNode* node : NodesOf(action, rollout)) {
      v1::DriverChange& change = *node->mutable_change();
      change.set_driver(WantedDriver(rollout, *node));
      *change.mutable_time() = ToTimestamp(now);
      change.clear_answer();
    }
  }
  if (rollout.backend() != v1::ROLLOUT_BACKEND_COMMANDS) limit = kLongestApiCall;
  action.set_holder(rollout.driven_by());
  *action.mutable_deadline() = ToTimestamp(now + limit);
  *rollout.mutable_action() = std::move(action);
}

void EndAction(v1::Rollout& rollout, const v1::RolloutActionResult& result, absl::Time now) {
  const Action action = rollout.action();
  rollout.clear_action();
  if (action.kind() == Action::KIND_CHANGE_DRIVER) {
    EndChange(rollout, action, result, now);
    return;
  }
  // The others are quick and safe to repeat, so the next step simply asks for what is wanted now.
  if (result.again() || action.superseded()) return;
  if (!result.error().empty()) {
    RecordError(rollout, result.error());
  } else if (action.kind() == Action::KIND_FINISH) {
    EndRollout(rollout, result.note());
  } else {
    for (v1::RolloutNode* node : NodesOf(action, rollout)) {
      node->set_service(action.kind() == Action::KIND_TAKE_OUT ? v1::SERVICE_OUT : v1::SERVICE_IN);
    }
  }
}

void RecordError(v1::Rollout& rollout, const std::string& error) {
  if (rollout.state() == v1::ROLLOUT_STATE_RUNNING) {
    Stop(rollout, v1::OUTCOME_UNSPECIFIED, error);
    return;
  }
  rollout.set_action_error(Printable(error));
  rollout.clear_lease();
}

void LapseLease(v1::Rollout& rollout) {
  if (rollout.state() != v1::ROLLOUT_STATE_RUNNING) {
    rollout.clear_lease();
    return;
  }
  // Unlike Stop, it leaves the nodes' reasons: nobody is there to post new ones.
  rollout.mutable_lease()->set_lapsed(true);
  rollout.set_state(v1::ROLLOUT_STATE_STOPPED);
  rollout.set_reason(absl::StrCat("its lease has expired: ", rollout.driven_by(),
                                  " has died, or cannot reach the coordinator"));
}

void RestoreLease(v1::Rollout& rollout) {
  rollout.mutable_lease()->set_lapsed(false);
  Restart(rollout);
}

}  // namespace gpugate
