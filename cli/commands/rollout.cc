#include "coordinator/rollouts/rollout.h"

#include <algorithm>
#include <iostream>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "agent/doctor/driver_change.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/base/text.h"
#include "common/model/policy_file.h"
#include "common/model/suite_file.h"
#include "common/model/suites.h"
#include "coordinator/rollouts/actor.h"
#include "coordinator/rollouts/admission.h"
#include "coordinator/rollouts/follower.h"
#include "coordinator/rollouts/gpu_operator.h"
#include "coordinator/rollouts/operator_commands.h"
#include "coordinator/rollouts/rollout_text.h"
#include "coordinator/rollouts/site_commands.h"
#include "formats/reports/json.h"
#include "gate/statistics.h"

namespace gpugate {
namespace {

constexpr int kMost = std::numeric_limits<int>::max();

google::protobuf::Duration WholeSeconds(absl::Duration duration) {
  google::protobuf::Duration seconds;
  seconds.set_seconds(absl::ToInt64Seconds(absl::Ceil(duration, absl::Seconds(1))));
  return seconds;
}

absl::StatusOr<std::vector<v1::Rollout>> ListRollouts(Client& client) {
  ASSIGN_OR_RETURN(
      const std::vector<v1::StoredRollout> all,
      client.CallPages(v1::ListRolloutsRequest(), &v1::ListRolloutsResponse::mutable_rollouts));
  std::vector<v1::Rollout> rollouts;
  for (const v1::StoredRollout& stored : all) {
    ASSIGN_OR_RETURN(rollouts.emplace_back(), Unpack(stored));
  }
  return rollouts;
}

// Asks the doctor what the new driver would break on each node that the rollout would upgrade. It
// goes by the inventory that the node's agent last reported.
absl::Status ExamineNodes(v1::Rollout& rollout, const Fleet& fleet) {
  const DriverChange change = {.version = rollout.spec().driver(), .with_fabric_manager = true};
  RETURN_IF_ERROR(CheckDriverVersion(change.version));
  size_t broken = 0;
  for (v1::RolloutNode* node : NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout)) {
    if (!fleet.contains(node->name())) continue;  // It joined while the coordinator planned.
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
    Flags status = Add(flags, "status", "Show a rollout, or print its report", &Rollout::Status);
    status.Add("rollout", id_, "Its number; by default the latest", 1, kMost);
    AddVerdictFormatFlag(status, format_);
    Flags list = Add(flags, "list", "List rollouts", &Rollout::List);
    AddFormatFlag(list, format_);

    Flags resume =
        AddChange(flags, "resume", "Go on after a crash or a stop", Change::COMMAND_RESUME);
    resume.Add("nodes", named_nodes_, "Repaired nodes that were set aside, to gate them again");
    Flags rollback = AddChange(flags, "rollback",
                               "Restore the old driver, and gate the nodes against their baseline",
                               Change::COMMAND_ROLLBACK);
    Flags release = AddChange(flags, "release", "Return held nodes to service, without a pass",
                              Change::COMMAND_RELEASE);
    release.Add("nodes", named_nodes_, "Their names", /*required=*/true);
    for (Flags* own : {&resume, &rollback}) DeclareLimits(*own);
    for (Flags* own : {&resume, &rollback, &release}) {
      DeclareBackend(*own);
      own->Add("--force", force_,
               "Do not wait for what a dead process began: you know that it is over");
    }
    AddChange(flags, "pause", "Stop a rollout, so that it can be resumed later",
              Change::COMMAND_PAUSE);
    AddChange(flags, "abort", "End a rollout, and leave every node as it is",
              Change::COMMAND_ABORT);
    AddChange(flags, "accept", "Make the runs that passed the nodes' baselines",
              Change::COMMAND_ACCEPT);
    AddChange(flags, "keep-waivers", "Have schedules honour the waivers that a rollout used",
              Change::COMMAND_KEEP_WAIVERS);
    AddChange(flags, "drop-waivers", "Undo keep-waivers", Change::COMMAND_DROP_WAIVERS);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(client_, coordinator_.Connect());
    return (this->*action_)();
  }

 private:
  using Action = absl::StatusOr<ExitStatus> (Rollout::*)();
  using Change = v1::ChangeRolloutRequest;

  void DeclareStart(Flags& flags) {
    flags.Add("--driver", driver_, "The version to roll out, such as 580.95.05");
    AddNodesFlag(flags, selector_);
    flags.Add("--waves", waves_, "How many nodes of each GPU model are done after each wave");
    flags.Add("--bake", bake_, "Leave each wave in service this long, then check it again");
    flags.Add("--suite", suite_, "What each node is gated on");
    flags.Add("--trials", trials_, "Trials on each side", kFewestTrials, kMostTrials);
    flags.Add("--no-pairs", no_pairs_, "Do without all-reduce across pairs of nodes");
    flags.Add("--no-controls", no_controls_, "Do not measure idle like nodes beside each batch");
    flags.Add("--rollback-on-fail", rollback_on_fail_,
              "Give a batch that fails its old driver back");
    flags.Add("--dry-run", dry_run_,
              "Print the plan and what the driver would break, and change nothing");
    DeclareLimits(flags);
    DeclareBackend(flags);
    coordinator_.Declare(flags);
    AddVerdictFormatFlag(flags, format_);
  }

  // These can be changed when a rollout is taken up again, so they have no default of their own.
  void DeclareLimits(Flags& flags) {
    flags.Add("--max-unavailable", max_unavailable_,
              "How many nodes may be out of service at once, as a number or a share; at first 25%");
    flags.Add("--max-failed-nodes", max_failed_nodes_,
              "How many single bad nodes may be set aside; at first 0", 0, kMost);
    flags.Add("--drain-timeout", drain_timeout_,
              "How long to wait for a node's jobs before deferring it; at first 1h");
    flags.Add("--upgrade-timeout", upgrade_timeout_,
              "How long a batch may take to come back with its driver; at first 1h");
    policy_.Declare(flags);
  }

  absl::StatusOr<v1::RolloutLimits> ReadLimits() const {
    v1::RolloutLimits limits;
    limits.set_max_unavailable(max_unavailable_);
    if (max_failed_nodes_ >= 0) limits.set_max_failed_nodes(max_failed_nodes_);
    if (drain_timeout_ > absl::ZeroDuration()) {
      *limits.mutable_drain_timeout() = WholeSeconds(drain_timeout_);
    }
    if (upgrade_timeout_ > absl::ZeroDuration()) {
      *limits.mutable_upgrade_timeout() = WholeSeconds(upgrade_timeout_);
    }
    ASSIGN_OR_RETURN(const v1::Policy policy, policy_.Load());
    if (policy.ByteSizeLong() > 0) *limits.mutable_policy() = policy;
    return limits;
  }

  void DeclareBackend(Flags& flags) {
    flags.Add("--commands", commands_, "Act from here, through a YAML file of the site's commands");
    flags.Add("--kubeconfig", kubeconfig_, "Act from here, through kubectl and the GPU Operator");
    flags.Add("--context", context_, "For kubectl");
    flags.Add("--detach", detach_, "Return at once, and leave the work to the coordinator");
  }

  Flags Add(Flags& flags, const std::string& name, const std::string& help, Action action,
            Change::Command command = Change::COMMAND_UNSPECIFIED) {
    Flags own = flags.AddCommand(name, help, [this, action, command] {
      action_ = action;
      command_ = command;
    });
    coordinator_.Declare(own);
    return own;
  }

  Flags AddChange(Flags& flags, const std::string& name, const std::string& help,
                  Change::Command command) {
    Flags own = Add(flags, name, help, &Rollout::ChangeRollout, command);
    own.Add("rollout", id_, "Its number", 1, kMost, /*required=*/true);
    AddVerdictFormatFlag(own, format_);
    return own;
  }

  // Null if the coordinator is to act. `stored` is null for a new rollout.
  absl::StatusOr<std::shared_ptr<Backend>> ChooseBackend(const v1::Rollout* stored) const {
    const bool for_kubectl = !kubeconfig_.empty() || !context_.empty();
    const bool by_commands = stored != nullptr && stored->backend() == v1::ROLLOUT_BACKEND_COMMANDS;
    if (commands_.empty() && !for_kubectl) {
      ASSIGN_OR_RETURN(const auto setup,
                       client_->Call<v1::GetRolloutSetupResponse>(v1::GetRolloutSetupRequest()));
      if ((setup.commands() && (by_commands || stored == nullptr)) ||
          (setup.kubernetes() && !by_commands))
        return nullptr;
    }
    if (detach_) {
      return absl::FailedPreconditionError(
          "--detach needs the coordinator to act on the nodes: give its --config file a section "
          "\"rollout\", and pass neither --commands nor --kubeconfig");
    }
    if (!commands_.empty()) {
      if (!for_kubectl) return LoadSiteCommands(commands_);
      return absl::InvalidArgumentError("--commands goes with neither --kubeconfig nor --context");
    }
    if (by_commands) {
      return absl::InvalidArgumentError(absl::StrCat(
          "rollout ", stored->id(), " goes through the site's commands; pass --commands FILE"));
    }
    ASSIGN_OR_RETURN(auto api, kubernetes::Connect(kubeconfig_, context_));
    return GpuOperatorBackend(std::move(api));
  }

  absl::StatusOr<v1::StartRolloutRequest> ReadRequest() const {
    ASSIGN_OR_RETURN(const Suite suite, FindSuite(suite_));
    ASSIGN_OR_RETURN(const v1::RolloutLimits limits, ReadLimits());
    v1::StartRolloutRequest request;
    request.set_max_unavailable(max_unavailable_.empty() ? "25%" : max_unavailable_);
    request.set_dry_run(dry_run_);
    v1::RolloutSpec& spec = *request.mutable_spec();
    spec.set_driver(driver_);
    spec.set_nodes(selector_);
    spec.set_waves(waves_);
    suite.PutInto(spec);
    spec.set_trials(trials_);
    spec.set_pairs(!no_pairs_);
    spec.set_controls(!no_controls_);
    spec.set_rollback_on_fail(rollback_on_fail_);
    if (bake_ > absl::ZeroDuration()) *spec.mutable_bake() = WholeSeconds(bake_);
    *spec.mutable_drain_timeout() = *spec.mutable_upgrade_timeout() = WholeSeconds(absl::Hours(1));
    ApplyLimits(limits, spec);
    RETURN_IF_ERROR(CheckSpec(spec));
    return request;
  }

  absl::StatusOr<Fleet> ReadFleet(const std::string& selector) const {
    ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, client_->ListNodes(selector));
    return FleetByName(std::move(nodes));
  }

  absl::StatusOr<ExitStatus> Start() {
    ASSIGN_OR_RETURN(v1::StartRolloutRequest request, ReadRequest());
    if (dry_run_ && format_ != "table" && format_ != "json") {
      return absl::InvalidArgumentError(
          "--dry-run measures nothing, so its formats are table and json");
    }
    ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, ChooseBackend(nullptr));
    ASSIGN_OR_RETURN(const Fleet chosen, ReadFleet(selector_));
    if (backend != nullptr) {
      ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet(""));
      ASSIGN_OR_RETURN(const std::vector<v1::Rollout> others, ListRollouts(*client_));
      ASSIGN_OR_RETURN(*request.mutable_plan(),
                       PlanRollout(request, chosen, fleet, *backend, others));
      request.set_holder(holder_);
    }
    if (!dry_run_) CatchStopSignals();
    ASSIGN_OR_RETURN(auto started, client_->Call<v1::StartRolloutResponse>(request));
    if (!dry_run_) return FollowAndPrint(started.rollout(), backend);
    v1::Rollout& plan = *started.mutable_rollout();
    RETURN_IF_ERROR(ExamineNodes(plan, chosen));
    Print(plan);
    return plan.outcome() == v1::OUTCOME_FAIL ? kExitFail : kExitPass;
  }

  absl::StatusOr<v1::Rollout> Get(int id, bool with_report) const {
    v1::GetRolloutRequest request;
    request.set_id(id);
    request.set_with_report(with_report);
    ASSIGN_OR_RETURN(const auto response, client_->Call<v1::GetRolloutResponse>(request));
    return response.rollout();
  }

  absl::StatusOr<ExitStatus> Status() {
    ASSIGN_OR_RETURN(const v1::Rollout rollout, Get(id_, /*with_report=*/true));
    Print(rollout);
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> List() {
    ASSIGN_OR_RETURN(const std::vector<v1::Rollout> rollouts, ListRollouts(*client_));
    v1::Rollouts list;
    list.mutable_rollouts()->Assign(rollouts.begin(), rollouts.end());
    std::cout << (format_ == "json" ? Json(list) : RolloutsText(rollouts));
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> ChangeRollout() {
    Change request;
    request.set_id(id_);
    request.set_command(command_);
    request.set_force(force_);
    request.mutable_nodes()->Assign(named_nodes_.begin(), named_nodes_.end());
    ASSIGN_OR_RETURN(*request.mutable_limits(), ReadLimits());
    std::shared_ptr<Backend> backend;
    if (NeedsLease(command_)) {
      ASSIGN_OR_RETURN(const v1::Rollout stored, Get(id_, /*with_report=*/false));
      ASSIGN_OR_RETURN(backend, ChooseBackend(&stored));
      if (backend != nullptr) {
        RETURN_IF_ERROR(backend->Recognise(stored));
        request.set_holder(holder_);
      }
      CatchStopSignals();
    }
    ASSIGN_OR_RETURN(const auto changed, client_->Call<v1::ChangeRolloutResponse>(request));
    if (NeedsLease(command_)) return FollowAndPrint(changed.rollout(), backend);
    if (command_ != Change::COMMAND_ACCEPT) return Status();
    std::cout << (format_ == "json"
                      ? Json(changed)
                      : absl::StrCat("The runs of rollout ", id_, " are now the baseline of ",
                                     Counted(changed.nodes_size(), "node"), ".\n"));
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> FollowAndPrint(const v1::Rollout& begun,
                                            const std::shared_ptr<Backend>& backend) {
    id_ = begun.id();
    if (detach_) return Status();
    ASSIGN_OR_RETURN(v1::Rollout rollout, Follow(*client_, begun, holder_, backend));
    // A release has an exit status of its own, not that of the stop that it follows.
    const bool released = command_ == Change::COMMAND_RELEASE;
    std::string error = rollout.action_error();
    if (!released && rollout.outcome() == v1::OUTCOME_UNSPECIFIED) error = rollout.reason();
    if (!error.empty()) {
      return absl::AbortedError(
          released ? error
                   : absl::StrCat(error, "; gpugate rollout resume ", id_, " goes on from here"));
    }
    // Somebody may have taken it up again since, and the exit status is that of what is printed.
    ASSIGN_OR_RETURN(const v1::Rollout reported, Get(id_, /*with_report=*/true));
    if (reported.outcome() == rollout.outcome()) rollout = reported;
    Print(rollout);
    return released ? kExitPass : ExitStatusOf(rollout.outcome());
  }

  void Print(const v1::Rollout& rollout) const {
    if (format_ == "table" || format_ == "json") {
      std::cout << (format_ == "json" ? Json(rollout) : RolloutText(rollout));
    } else {
      PrintVerdict(rollout.report(), format_);
    }
  }

  const std::string holder_ = NewHolderName("process");
  Action action_ = &Rollout::Start;
  Change::Command command_ = Change::COMMAND_UNSPECIFIED;
  int id_ = 0;
  std::string driver_;
  std::string selector_;
  std::string waves_ = "2,10%,50%,100%";
  std::string max_unavailable_;
  int max_failed_nodes_ = -1;
  absl::Duration drain_timeout_;
  absl::Duration upgrade_timeout_;
  absl::Duration bake_;
  std::string suite_ = "full";
  int trials_ = kDefaultTrials;
  bool no_pairs_ = false;
  bool no_controls_ = false;
  bool rollback_on_fail_ = false;
  bool dry_run_ = false;
  bool detach_ = false;
  bool force_ = false;
  PolicyFlags policy_;
  std::vector<std::string> named_nodes_;
  std::string commands_;
  std::string kubeconfig_;
  std::string context_;
  CoordinatorFlags coordinator_;
  std::string format_;
  std::unique_ptr<Client> client_;
};

}  // namespace

std::unique_ptr<Command> RolloutCommand() { return std::make_unique<Rollout>(); }

}  // namespace gpugate
