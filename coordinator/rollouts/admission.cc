#include "coordinator/rollouts/admission.h"

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/suites.h"
#include "coordinator/rollouts/plan.h"
#include "gate/statistics.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

absl::Status CheckNode(const v1::RolloutNode& node) {
  static constexpr LazyRE2 kReportedVersion = {R"(\d[\w.-]{0,63})"};
  // Labels of these domains state facts of a node, or grant it a role.
  static constexpr LazyRE2 kReservedLabel = {R"((.*\.)?(nvidia\.com|kubernetes\.io|k8s\.io)/.*)"};
  RETURN_IF_ERROR(CheckArgument("node", node.name()));
  if (!RE2::FullMatch(node.from_driver(), *kReportedVersion)) {
    return absl::InvalidArgumentError(absl::StrCat("the driver \"", node.from_driver(), "\" of ",
                                                   node.name(), " is not a version"));
  }
  if (!RE2::FullMatch(node.driver_label().key(), *kReservedLabel)) return absl::OkStatus();
  return absl::InvalidArgumentError("a rollout never changes the label " +
                                    node.driver_label().key());
}

// The store too refuses a node that is held, but a dry run never asks it.
absl::Status CheckChosenNodes(v1::Rollout& rollout, const Fleet& fleet) {
  const RolloutNodes nodes = NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout);
  for (const v1::RolloutNode* node : nodes) {
    if (const int holder = fleet.at(node->name()).held_by(); holder != 0) {
      return absl::FailedPreconditionError(absl::StrCat("rollout ", holder, " holds ", node->name(),
                                                        "; see gpugate rollout status ", holder));
    }
  }
  if (!nodes.empty()) return absl::OkStatus();
  const bool all_upgraded = std::ranges::all_of(rollout.nodes(), [&](const v1::RolloutNode& node) {
    return IsVersion(node.from_driver(), rollout.spec().driver());
  });
  const v1::RolloutNode& first = rollout.nodes(0);
  return absl::FailedPreconditionError(
      all_upgraded
          ? absl::StrCat("every node has driver ", rollout.spec().driver(), " already")
          : absl::StrCat("every node is left out; ", first.name(), " because ", first.reason()));
}

}  // namespace

absl::Status CheckArgument(std::string_view what, const std::string& text) {
  RETURN_IF_ERROR(CheckName(what, text));
  if (!text.starts_with('-')) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the ", what, " name \"", text, "\" would be taken for an option"));
}

absl::Status CheckSpec(const v1::RolloutSpec& spec) {
  static constexpr LazyRE2 kVersion = {R"(\d{1,9}(\.\d{1,9}){0,5})"};
  if (!RE2::FullMatch(spec.driver(), *kVersion)) {
    return absl::InvalidArgumentError(
        spec.driver().empty()
            ? "name the new driver with --driver; see gpugate rollout --help"
            : "--driver: \"" + spec.driver() + "\" is not a version such as 580.95.05");
  }
  if (spec.trials() < kFewestTrials || spec.trials() > kMostTrials) {
    return absl::InvalidArgumentError(
        absl::StrCat("a rollout takes ", kFewestTrials, " to ", kMostTrials, " trials"));
  }
  if (spec.drain_timeout().seconds() < 1 || spec.upgrade_timeout().seconds() < 1 ||
      spec.max_failed_nodes() < 0) {
    return absl::InvalidArgumentError(
        "a rollout needs time-outs of at least 1s, and no negative limit");
  }
  return absl::OkStatus();
}

absl::Status CheckRollout(const v1::Rollout& rollout) {
  RETURN_IF_ERROR(CheckSpec(rollout.spec()));
  RETURN_IF_ERROR(CheckLimit(rollout.nodes_size(), kMostNodes, "nodes in a rollout"));
  std::set<std::string_view> names;
  for (const v1::RolloutNode& node : rollout.nodes()) {
    if (!names.insert(node.name()).second) {
      return absl::InvalidArgumentError(absl::StrCat("the rollout has ", node.name(), " twice"));
    }
    if (TakesNoPart(node)) continue;
    RETURN_IF_ERROR(CheckNode(node));
  }
  return absl::OkStatus();
}

absl::Status CheckPolicyIsFree(const v1::Rollout& rollout, const v1::Rollout& other) {
  if (rollout.backend() != v1::ROLLOUT_BACKEND_CLUSTER_POLICY || other.id() == rollout.id() ||
      HasEnded(other) || other.cluster_policy_uid() != rollout.cluster_policy_uid()) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "rollout ", other.id(), " has the cluster's ClusterPolicy; finish or abort it first"));
}

absl::StatusOr<v1::Rollout> PlanRollout(const v1::StartRolloutRequest& request, const Fleet& chosen,
                                        const Fleet& fleet, Backend& backend,
                                        const std::vector<v1::Rollout>& others) {
  const v1::RolloutSpec& spec = request.spec();
  RETURN_IF_ERROR(CheckSpec(spec));
  ASSIGN_OR_RETURN(const std::vector<Share> waves, ParseWaves(spec.waves()));
  ASSIGN_OR_RETURN(const Share cap, Share::Parse(request.max_unavailable(), "--max-unavailable"));
  if (chosen.empty()) {
    return absl::FailedPreconditionError(
        spec.nodes().empty()
            ? "no agent has registered; start gpugate-agent on each node"
            : "no node matches \"" + spec.nodes() + "\"; gpugate nodes lists them");
  }
  v1::Rollout rollout;
  *rollout.mutable_spec() = spec;
  Enrol(chosen, rollout);
  RETURN_IF_ERROR(backend.RecordStartingState(fleet, rollout));
  for (const v1::Rollout& other : others) RETURN_IF_ERROR(CheckPolicyIsFree(rollout, other));
  RETURN_IF_ERROR(CheckChosenNodes(rollout, chosen));
  PlanWaves(waves, cap, chosen, rollout);
  rollout.set_state(v1::ROLLOUT_STATE_PLANNED);
  RETURN_IF_ERROR(CheckRollout(rollout));
  return rollout;
}

}  // namespace gpugate
