#include "coordinator/rollouts/rollout.h"

#include <algorithm>
#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "agent/doctor/driver_change.h"
#include "cli/support/command.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/policy_file.h"
#include "common/model/suite_file.h"
#include "common/model/suites.h"
#include "coordinator/rollouts/engine.h"
#include "coordinator/rollouts/gpu_operator.h"
#include "coordinator/rollouts/plan.h"
#include "coordinator/rollouts/rollout_text.h"
#include "coordinator/rollouts/site_commands.h"
#include "formats/reports/json.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr int kMost = std::numeric_limits<int>::max();
constexpr int kFewestTrialsToJudge = 3;

google::protobuf::Duration WholeSeconds(absl::Duration duration) {
  google::protobuf::Duration seconds;
  seconds.set_seconds(absl::ToInt64Seconds(absl::Ceil(duration, absl::Seconds(1))));
  return seconds;
}

// A cluster has one ClusterPolicy, so two rollouts would fight over its version.
absl::Status CheckPolicyIsFree(Client& client, const v1::Rollout& rollout) {
  if (rollout.backend() != v1::ROLLOUT_BACKEND_CLUSTER_POLICY) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<v1::Rollout> others, RolloutRepository::List(client));
  for (const v1::Rollout& other : others) {
    if (other.id() != rollout.id() && !HasEnded(other) &&
        other.cluster_policy_uid() == rollout.cluster_policy_uid()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "rollout ", other.id(), " has the cluster's ClusterPolicy; finish or abort it first"));
    }
  }
  return absl::OkStatus();
}

// The coordinator too refuses a node that is held, but a dry run never asks it.
absl::Status CheckNodes(v1::Rollout& rollout, const Fleet& fleet) {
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

// Asks the doctor what the new driver would break on each node that the rollout would upgrade. It
// goes by the inventory that the node's agent last reported.
absl::Status ExamineNodes(v1::Rollout& rollout, const Fleet& fleet) {
  const DriverChange change = {.version = rollout.spec().driver(), .with_fabric_manager = true};
  RETURN_IF_ERROR(CheckDriverVersion(change.version));
  size_t broken = 0;
  for (v1::RolloutNode* node : NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout)) {
    const std::vector<v1::Finding> findings =
        WhatWouldBreak(change, fleet.at(node->name()).inventory(), std::string(kDefaultStack));
    node->mutable_findings()->Assign(findings.begin(), findings.end());
    if (std::ranges::count(findings, v1::SEVERITY_ERROR, &v1::Finding::severity) > 0) ++broken;
  }
  if (broken > 0) {
    rollout.set_outcome(v1::OUTCOME_FAIL);
    rollout.set_reason("the driver would break " + Counted(broken, "node"));
  }
  return absl::OkStatus();
}

class Rollout final : public Command {
 public:
  void Declare(Flags& flags) override {
    DeclareStart(flags);
    Flags status = Add(flags, "status", "Show a rollout", &Rollout::Status);
    status.Add("rollout", id_, "Its number; by default the latest", 1, kMost);
    Add(flags, "list", "List rollouts", &Rollout::List);

    Flags resume = AddChange(flags, "resume", "Go on after a crash or a stop", &Rollout::Resume);
    Flags rollback = AddChange(flags, "rollback",
                               "Restore the old driver, and gate the nodes against their baseline",
                               &Rollout::RollBack);
    for (Flags* own : {&resume, &rollback}) {
      DeclareBackend(*own);
      DeclareLimits(*own);
    }
    AddChange(flags, "abort", "End a rollout, and leave every node as it is", &Rollout::Abort);
    Flags release = AddChange(flags, "release", "Return held nodes to service, without a pass",
                              &Rollout::Release);
    release.Add("nodes", released_, "Their names", /*required=*/true);
    DeclareBackend(release);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(client_, Client::Connect(coordinator_));
    RolloutRepository repository(*client_, id_);
    return (this->*action_)(repository);
  }

 private:
  using Action = absl::StatusOr<ExitStatus> (Rollout::*)(RolloutRepository&);

  void DeclareStart(Flags& flags) {
    flags.Add("--driver", driver_, "The version to roll out, such as 580.95.05");
    AddNodesFlag(flags, selector_);
    flags.Add("--waves", waves_, "How many nodes of each GPU model are done after each wave");
    flags.Add("--max-unavailable", max_unavailable_,
              "How many nodes may be out of service at once: a number or a share");
    flags.Add("--bake", bake_, "Leave each wave in service this long, then check it again");
    flags.Add("--suite", suite_, "What each node is gated on");
    flags.Add("--trials", trials_, "Trials on each side", kFewestTrialsToJudge, kMostTrials);
    flags.Add("--no-pairs", no_pairs_, "Do without all-reduce across pairs of nodes");
    flags.Add("--dry-run", dry_run_, "Print the plan and what the driver would break, and change nothing");
    DeclareLimits(flags);
    DeclareBackend(flags);
    AddEndpointFlags(flags, coordinator_);
    AddFormatFlag(flags, format_);
  }

  // These can be changed when a rollout is taken up again, so they have no default of their own.
  void DeclareLimits(Flags& flags) {
    flags.Add("--max-failed-nodes", max_failed_nodes_,
              "How many single bad nodes may be set aside; at first 0", 0, kMost);
    flags.Add("--drain-timeout", drain_timeout_,
              "How long to wait for a node's jobs before deferring it; at first 1h");
    flags.Add("--upgrade-timeout", upgrade_timeout_,
              "How long a batch may take to come back with its driver; at first 1h");
    policy_.Declare(flags);
  }

  absl::Status ApplyLimits(v1::RolloutSpec& spec) const {
    if (max_failed_nodes_ >= 0) spec.set_max_failed_nodes(max_failed_nodes_);
    if (drain_timeout_ > absl::ZeroDuration()) {
      *spec.mutable_drain_timeout() = WholeSeconds(drain_timeout_);
    }
    if (upgrade_timeout_ > absl::ZeroDuration()) {
      *spec.mutable_upgrade_timeout() = WholeSeconds(upgrade_timeout_);
    }
    ASSIGN_OR_RETURN(const v1::Policy policy, policy_.Load());
    if (policy.ByteSizeLong() > 0) *spec.mutable_policy() = policy;
    return absl::OkStatus();
  }

  void DeclareBackend(Flags& flags) {
    flags.Add("--commands", commands_,
              "A YAML file of the site's commands, in place of the GPU Operator");
    flags.Add("--kubeconfig", kubeconfig_, "For kubectl");
    flags.Add("--context", context_, "For kubectl");
  }

  Flags Add(Flags& flags, const std::string& name, const std::string& help, Action action) {
    Flags own = flags.AddCommand(name, help, [this, action] { action_ = action; });
    AddEndpointFlags(own, coordinator_);
    AddFormatFlag(own, format_);
    return own;
  }

  Flags AddChange(Flags& flags, const std::string& name, const std::string& help, Action action) {
    Flags own = Add(flags, name, help, action);
    own.Add("rollout", id_, "Its number", 1, kMost, /*required=*/true);
    return own;
  }

  absl::StatusOr<std::unique_ptr<Backend>> OpenBackend() const {
    if (commands_.empty()) {
      ASSIGN_OR_RETURN(auto api, kubernetes::Connect(kubeconfig_, context_));
      return GpuOperatorBackend(std::move(api));
    }
    if (!kubeconfig_.empty() || !context_.empty()) {
      return absl::InvalidArgumentError("--commands goes with neither --kubeconfig nor --context");
    }
    return LoadSiteCommands(commands_);
  }

  absl::StatusOr<v1::RolloutSpec> ReadSpec() const {
    if (!RE2::FullMatch(driver_, R"(\d+(\.\d+)*)")) {
      return absl::InvalidArgumentError(
          driver_.empty() ? "name the new driver with --driver; see gpugate rollout --help"
                          : "--driver: \"" + driver_ + "\" is not a version such as 580.95.05");
    }
    ASSIGN_OR_RETURN(const Suite suite, FindSuite(suite_));
    v1::RolloutSpec spec;
    spec.set_driver(driver_);
    spec.set_nodes(selector_);
    spec.set_waves(waves_);
    suite.PutInto(spec);
    spec.set_trials(trials_);
    spec.set_pairs(!no_pairs_);
    if (bake_ > absl::ZeroDuration()) *spec.mutable_bake() = WholeSeconds(bake_);
    *spec.mutable_drain_timeout() = *spec.mutable_upgrade_timeout() = WholeSeconds(absl::Hours(1));
    RETURN_IF_ERROR(ApplyLimits(spec));
    return spec;
  }

  absl::StatusOr<ExitStatus> Start(RolloutRepository& repository) {
    v1::Rollout rollout;
    ASSIGN_OR_RETURN(*rollout.mutable_spec(), ReadSpec());
    ASSIGN_OR_RETURN(const std::vector<Share> waves, ParseWaves(waves_));
    ASSIGN_OR_RETURN(const Share cap, Share::Parse(max_unavailable_, "--max-unavailable"));
    ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, OpenBackend());
    ASSIGN_OR_RETURN(const Fleet chosen, ReadFleet(*client_, selector_));
    if (chosen.empty()) {
      return absl::FailedPreconditionError(
          selector_.empty() ? "no agent has registered; start gpugate-agent on each node"
                            : "no node matches \"" + selector_ + "\"; gpugate nodes lists them");
    }
    Enrol(chosen, rollout);
    ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet(*client_));
    RETURN_IF_ERROR(backend->RecordStartingState(fleet, rollout));
    RETURN_IF_ERROR(CheckPolicyIsFree(*client_, rollout));
    RETURN_IF_ERROR(CheckNodes(rollout, chosen));
    PlanWaves(waves, cap, chosen, rollout);
    *rollout.mutable_create_time() = ToTimestamp(absl::Now());
    rollout.set_state(dry_run_ ? v1::ROLLOUT_STATE_PLANNED : v1::ROLLOUT_STATE_RUNNING);
    if (dry_run_) {
      RETURN_IF_ERROR(ExamineNodes(rollout, chosen));
      Print(rollout);
      return rollout.outcome() == v1::OUTCOME_FAIL ? kExitFail : kExitPass;
    }
    RETURN_IF_ERROR(repository.Save(rollout, "start"));
    return DriveAndPrint(repository, *backend);
  }

  absl::StatusOr<ExitStatus> Status(RolloutRepository& repository) {
    ASSIGN_OR_RETURN(const v1::Rollout rollout, repository.Load());
    return Print(rollout);
  }

  absl::StatusOr<ExitStatus> List(RolloutRepository& /*repository*/) {
    ASSIGN_OR_RETURN(const std::vector<v1::Rollout> rollouts, RolloutRepository::List(*client_));
    v1::Rollouts list;
    list.mutable_rollouts()->Assign(rollouts.begin(), rollouts.end());
    std::cout << (format_ == "json" ? Json(list) : RolloutsText(rollouts));
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> Resume(RolloutRepository& repository) {
    return TakeUp(repository, "resume",
                  [](v1::Rollout& rollout) { return gpugate::Resume(rollout, absl::Now()); });
  }

  absl::StatusOr<ExitStatus> RollBack(RolloutRepository& repository) {
    return TakeUp(repository, "rollback", [&](v1::Rollout& rollout) -> absl::Status {
      RETURN_IF_ERROR(CheckPolicyIsFree(*client_, rollout));
      ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet(*client_));
      return gpugate::RollBack(rollout, fleet, absl::Now());
    });
  }

  absl::StatusOr<ExitStatus> Release(RolloutRepository& repository) {
    const auto release = [&](v1::Rollout& rollout) { return gpugate::Release(rollout, released_); };
    // Its exit status is its own, not that of the stop that it follows.
    RETURN_IF_ERROR(
        TakeUp(repository, "release " + absl::StrJoin(released_, " "), release).status());
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> Abort(RolloutRepository& repository) {
    ASSIGN_OR_RETURN(const v1::Rollout rollout, repository.TakeOver("abort", gpugate::Abort));
    CancelBatchRun(*client_, rollout);
    return Print(rollout);
  }

  absl::StatusOr<ExitStatus> TakeUp(RolloutRepository& repository, const std::string& action,
                                    const RolloutRepository::Change& change) {
    ASSIGN_OR_RETURN(const v1::Rollout stored, repository.Load());
    if (stored.backend() == v1::ROLLOUT_BACKEND_COMMANDS && commands_.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "rollout ", stored.id(), " goes through the site's commands; pass --commands FILE"));
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, OpenBackend());
    RETURN_IF_ERROR(backend->Recognise(stored));
    const auto change_with_limits = [&](v1::Rollout& rollout) -> absl::Status {
      RETURN_IF_ERROR(ApplyLimits(*rollout.mutable_spec()));
      return change(rollout);
    };
    RETURN_IF_ERROR(repository.TakeOver(action, change_with_limits).status());
    return DriveAndPrint(repository, *backend);
  }

  absl::StatusOr<ExitStatus> DriveAndPrint(RolloutRepository& repository, Backend& backend) {
    CatchStopSignals();
    ASSIGN_OR_RETURN(const v1::Rollout rollout, Drive(*client_, repository, backend));
    Print(rollout);
    return ExitStatusOf(rollout.outcome());
  }

  ExitStatus Print(const v1::Rollout& rollout) const {
    std::cout << (format_ == "json" ? Json(rollout) : RolloutText(rollout));
    return kExitPass;
  }

  Action action_ = &Rollout::Start;
  int id_ = 0;
  std::string driver_;
  std::string selector_;
  std::string waves_ = "2,10%,50%,100%";
  std::string max_unavailable_ = "25%";
  int max_failed_nodes_ = -1;
  absl::Duration drain_timeout_;
  absl::Duration upgrade_timeout_;
  absl::Duration bake_;
  std::string suite_ = "full";
  int trials_ = kDefaultTrials;
  bool no_pairs_ = false;
  bool dry_run_ = false;
  PolicyFlags policy_;
  std::vector<std::string> released_;
  std::string commands_;
  std::string kubeconfig_;
  std::string context_;
  Endpoint coordinator_;
  std::string format_;
  std::unique_ptr<Client> client_;
};

}  // namespace

std::unique_ptr<Command> RolloutCommand() { return std::make_unique<Rollout>(); }

}  // namespace gpugate
