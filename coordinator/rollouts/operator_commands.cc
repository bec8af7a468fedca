#include "coordinator/rollouts/operator_commands.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/timestamps.h"
#include "coordinator/rollouts/plan.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;
using Names = google::protobuf::RepeatedPtrField<std::string>;

absl::Status HasEndedError(const v1::Rollout& rollout) {
  return absl::FailedPreconditionError(
      absl::StrCat("rollout ", rollout.id(), " has ended; gpugate rollout status shows how"));
}

// Those that are named; with none named, all of a rollout that has nothing else left to do.
absl::StatusOr<RolloutNodes> RepairedNodes(v1::Rollout& rollout, const Names& names) {
  RolloutNodes nodes = NodesThatAre(v1::ROLLOUT_NODE_STATE_SET_ASIDE, rollout);
  for (const std::string& name : names) {
    if (std::ranges::count(nodes, name, &Node::name) == 0) {
      return absl::NotFoundError(
          absl::StrCat("rollout ", rollout.id(), " has not set ", name, " aside"));
    }
  }
  if (names.empty() && HasEnded(rollout)) return nodes;
  std::erase_if(nodes,
                [&](const Node* node) { return std::ranges::count(names, node->name()) == 0; });
  return nodes;
}

void TakeUpBatch(v1::Rollout& rollout, absl::Time now) {
  const bool stopped = rollout.state() == v1::ROLLOUT_STATE_STOPPED;
  // What a verdict or a time-out stopped is tried afresh. After an interruption the step goes on
  // with its run and its looks, but for gpugate 0.1's, which cancelled the run and counted no
  // steps.
  if (stopped && (rollout.outcome() != v1::OUTCOME_UNSPECIFIED || rollout.steps() == 0)) {
    const v1::RolloutStep step = rollout.batch().step();
    const bool never_came =
        step == v1::ROLLOUT_STEP_AWAIT_DRIVER && rollout.outcome() == v1::OUTCOME_FAIL;
    BeginStep(rollout, never_came ? v1::ROLLOUT_STEP_CHANGE_DRIVER : step, now);
  }
  *rollout.mutable_batch()->mutable_step_time() = ToTimestamp(now);
  if (!stopped) return;
  for (Node* node : NodesThatAre(v1::ROLLOUT_NODE_STATE_ACTIVE, rollout)) {
    TakeOutOfService(*node, "resumed");
  }
}

absl::Status Resume(v1::Rollout& rollout, const Names& names, absl::Time now) {
  ASSIGN_OR_RETURN(const RolloutNodes repaired, RepairedNodes(rollout, names));
  if (rollout.state() == v1::ROLLOUT_STATE_ABORTED || (HasEnded(rollout) && repaired.empty())) {
    return HasEndedError(rollout);
  }
  if (HasEnded(rollout)) rollout.clear_undo();
  if (rollout.has_batch()) TakeUpBatch(rollout, now);
  for (Node* node : repaired) {
    node->set_state(v1::ROLLOUT_NODE_STATE_PENDING);
    node->set_own_fault(false);
    if (!node->moved()) ForgetBaselines(*node);
  }
  for (Node& node : *rollout.mutable_nodes()) {
    if (node.state() == v1::ROLLOUT_NODE_STATE_RESTORED && !rollout.rolling_back()) {
      node.set_state(v1::ROLLOUT_NODE_STATE_PENDING);
      node.set_moved(false);
      node.set_strayed(false);
      ForgetBaselines(node);
    } else if (node.state() == v1::ROLLOUT_NODE_STATE_DEFERRED) {
      node.set_state(v1::ROLLOUT_NODE_STATE_PENDING);
    }
  }
  Restart(rollout);
  return absl::OkStatus();
}

absl::Status RollBack(v1::Rollout& rollout, const Fleet& fleet, absl::Time now) {
  const bool only_a_batch = rollout.has_undo() && !rollout.undo().whole();
  rollout.clear_undo();
  if (!rollout.rolling_back() || only_a_batch) {
    BeginRollback(rollout, fleet);
    return absl::OkStatus();
  }
  // The rollback of an aborted rollback goes on from where that was.
  if (rollout.state() == v1::ROLLOUT_STATE_ABORTED) rollout.set_state(v1::ROLLOUT_STATE_STOPPED);
  return Resume(rollout, {}, now);
}

absl::Status Release(v1::Rollout& rollout, const Names& names) {
  if (rollout.state() == v1::ROLLOUT_STATE_RUNNING) {
    return absl::FailedPreconditionError(
        absl::StrCat("rollout ", rollout.id(), " is running; pause, interrupt or abort it first"));
  }
  const std::vector<std::string> held = HeldNodes(rollout);
  for (const std::string& name : names) {
    if (std::ranges::count(held, name) == 0) {
      return absl::NotFoundError(absl::StrCat("rollout ", rollout.id(), " does not hold ", name));
    }
    Node& node = *std::ranges::find(*rollout.mutable_nodes(), name, &Node::name);
    node.set_state(v1::ROLLOUT_NODE_STATE_RELEASED);
    node.set_unproven(false);
    node.clear_reason();
    ReturnToService(node);
  }
  return absl::OkStatus();
}

absl::Status Pause(v1::Rollout& rollout, const std::string& holder) {
  const bool running = rollout.state() == v1::ROLLOUT_STATE_RUNNING;
  if (holder.empty() && !running) {
    return absl::FailedPreconditionError(absl::StrCat("rollout ", rollout.id(), " is not running"));
  }
  if (running && (holder.empty() || holder == rollout.driven_by())) {
    Stop(rollout, v1::OUTCOME_UNSPECIFIED, holder.empty() ? "paused" : "interrupted");
  }
  return absl::OkStatus();
}

absl::Status Abort(v1::Rollout& rollout) {
  if (HasEnded(rollout)) return HasEndedError(rollout);
  rollout.set_state(v1::ROLLOUT_STATE_ABORTED);
  rollout.clear_lease();
  return absl::OkStatus();
}

}  // namespace

void ApplyLimits(const v1::RolloutLimits& limits, v1::RolloutSpec& spec) {
  if (limits.has_max_failed_nodes()) spec.set_max_failed_nodes(limits.max_failed_nodes());
  if (limits.has_drain_timeout()) *spec.mutable_drain_timeout() = limits.drain_timeout();
  if (limits.has_upgrade_timeout()) *spec.mutable_upgrade_timeout() = limits.upgrade_timeout();
  if (limits.has_policy()) *spec.mutable_policy() = limits.policy();
}

absl::Status ApplyCommand(const v1::ChangeRolloutRequest& request, const Fleet& fleet,
                          absl::Time now, v1::Rollout& rollout) {
  ApplyLimits(request.limits(), *rollout.mutable_spec());
  if (const std::string& text = request.limits().max_unavailable(); !text.empty()) {
    ASSIGN_OR_RETURN(const Share cap, Share::Parse(text, "--max-unavailable"));
    const auto left_out = std::ranges::count(rollout.nodes(), 0, &Node::wave);
    rollout.mutable_spec()->set_max_unavailable(CapOf(cap, rollout.nodes_size() - left_out));
  }
  if (rollout.has_action()) rollout.mutable_action()->set_superseded(true);
  switch (request.command()) {
    case v1::ChangeRolloutRequest::COMMAND_RESUME:
      return Resume(rollout, request.nodes(), now);
    case v1::ChangeRolloutRequest::COMMAND_ROLLBACK:
      return RollBack(rollout, fleet, now);
    case v1::ChangeRolloutRequest::COMMAND_RELEASE:
      return Release(rollout, request.nodes());
    case v1::ChangeRolloutRequest::COMMAND_PAUSE:
      return Pause(rollout, request.holder());
    case v1::ChangeRolloutRequest::COMMAND_ABORT:
      return Abort(rollout);
    default:
      return absl::InvalidArgumentError("this coordinator knows no such command for a rollout");
  }
}

}  // namespace gpugate
