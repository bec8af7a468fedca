// The part of RolloutManager that stores rollouts, and does what operators ask.

#include "coordinator/rollouts/rollout_manager.h"

#include <limits>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "coordinator/rollouts/actions.h"
#include "coordinator/rollouts/admission.h"
#include "coordinator/rollouts/operator_commands.h"
#include "coordinator/rollouts/rollout_text.h"

namespace gpugate {
namespace {

using Change = v1::ChangeRolloutRequest;

constexpr size_t kLongestHolder = 400;

std::string AuditedAs(const Change& request) {
  std::string words = EnumWord(Change::Command_Name(request.command()), "COMMAND_");
  std::ranges::replace(words, '_', ' ');
  for (const std::string& node : request.nodes()) absl::StrAppend(&words, " ", node);
  return request.force() ? words + " by force" : words;
}

// What only the coordinator writes is never taken from a caller.
void KeepOwnFields(const v1::Rollout& stored, v1::Rollout& rollout) {
  rollout.clear_lease();
  rollout.clear_action();
  rollout.clear_report();
  rollout.clear_waiting_for();
  if (stored.has_action()) {
    *rollout.mutable_action() = stored.action();
    rollout.mutable_action()->set_superseded(true);
  }
  *rollout.mutable_kept_waivers() = stored.kept_waivers();
}

}  // namespace

RolloutManager::RolloutManager(Store& store, Registry& registry, Scheduler& scheduler,
                               LiveGates& gates, Options options)
    : store_(store),
      registry_(registry),
      scheduler_(scheduler),
      gates_(gates),
      options_(std::move(options)),
      start_time_(options_.clocks.wall()),
      own_actors_(
          {.holder = NewHolderName(kCoordinatorHolder),
           .lock_folder = options_.state_dir,
           .call =
               [this](const v1::ActOnRolloutRequest& request) { return ActOnRollout(request, ""); },
           .open_backend = [this] { return options_.config.OpenBackend(); }}) {}

absl::Status RolloutManager::Load() {
  constexpr int kAll = std::numeric_limits<int>::max();
  ASSIGN_OR_RETURN(const std::vector<v1::StoredRollout> all, store_.ListRollouts(kAll, kAll));
  const absl::MutexLock lock(mutex_);
  for (const v1::StoredRollout& stored : all) {
    absl::StatusOr<v1::Rollout> rollout = Unpack(stored);
    // gpugate 0.1 stored whatever it was given.
    LOG_IF(ERROR, !rollout.ok()) << rollout.status().message();
    if (!rollout.ok()) continue;
    Remember(*rollout, stored.revision());
    if (!rollout->lease().by_coordinator()) continue;
    if (options_.config.ActsThrough(rollout->backend())) {
      rollout->set_driven_by(own_actors_.holder());
    } else {
      RecordError(*rollout, "the coordinator's config file no longer lets it act on this rollout");
      rollout->clear_lease();
    }
    RETURN_IF_ERROR(Save(*std::move(rollout)).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<RolloutManager::Job*> RolloutManager::Find(int id) {
  if (id == 0 && !jobs_.empty()) return &jobs_.rbegin()->second;
  if (const auto job = jobs_.find(id); job != jobs_.end()) return &job->second;
  return absl::NotFoundError(
      id == 0 ? "there has been no rollout; start one with gpugate rollout --driver VERSION"
              : absl::StrCat("there is no rollout ", id, "; gpugate rollout list shows them"));
}

RolloutManager::Job& RolloutManager::Remember(v1::Rollout rollout, int revision) {
  const absl::Time now = options_.clocks.steady();
  const auto [entry, is_new] = jobs_.try_emplace(rollout.id());
  Job& job = entry->second;
  const bool same_holder = !is_new && job.rollout.driven_by() == rollout.driven_by();
  const bool same_action = !is_new && job.rollout.action().id() == rollout.action().id();
  job = {.rollout = std::move(rollout),
         .revision = revision,
         .holder_heard = same_holder ? job.holder_heard : now,
         .action_heard = same_action ? job.action_heard : now,
         .changed = now};
  return job;
}

absl::StatusOr<RolloutManager::Job*> RolloutManager::Save(v1::Rollout rollout, const Actor& actor,
                                                          const std::string& action) {
  *rollout.mutable_update_time() = ToTimestamp(options_.clocks.wall());
  v1::SaveRolloutRequest request;
  request.set_action(action);
  v1::StoredRollout& stored = *request.mutable_rollout();
  stored.set_id(rollout.id());
  if (rollout.id() != 0) stored.set_revision(jobs_.at(rollout.id()).revision);
  stored.set_progress(rollout.SerializeAsString());
  for (const std::string& node : HeldNodes(rollout)) stored.add_held_nodes(node);
  ASSIGN_OR_RETURN(const v1::StoredRollout saved,
                   store_.SaveRollout(request, actor.name.empty() ? ActorOf(rollout) : actor));
  registry_.SetHolds(saved);
  if (rollout.id() != 0) {
    for (const std::string& news : RolloutNews(jobs_.at(rollout.id()).rollout, rollout)) {
      LOG(INFO) << "rollout " << rollout.id() << ": " << Printable(news);
    }
  }
  rollout.set_id(saved.id());
  return &Remember(std::move(rollout), saved.revision());
}

absl::StatusOr<v1::StoredRollout> RolloutManager::SaveForCaller(
    const v1::SaveRolloutRequest& request, const Actor& actor) {
  RETURN_IF_ERROR(CheckLimit(request.rollout().held_nodes_size(), kMostNodes, "held nodes"));
  v1::Rollout rollout;
  if (!rollout.ParseFromString(request.rollout().progress())) {
    return absl::InvalidArgumentError(
        "a rollout's progress must be a serialised gpugate.v1.Rollout");
  }
  // An empty one only holds nodes.
  if (!request.rollout().progress().empty()) {
    RETURN_IF_ERROR(CheckRollout(rollout));
  }
  const absl::MutexLock lock(mutex_);
  const auto job = jobs_.find(request.rollout().id());
  KeepOwnFields(job == jobs_.end() ? v1::Rollout() : job->second.rollout, rollout);
  v1::SaveRolloutRequest checked = request;
  checked.mutable_rollout()->set_progress(rollout.SerializeAsString());
  ASSIGN_OR_RETURN(v1::StoredRollout saved, store_.SaveRollout(checked, actor));
  registry_.SetHolds(saved);
  rollout.set_id(saved.id());
  Remember(std::move(rollout), saved.revision());
  return saved;
}

absl::StatusOr<v1::Rollout> RolloutManager::Copy(int id) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Job* job, Find(id));
  v1::Rollout rollout = job->rollout;
  rollout.set_waiting_for(job->waiting_for);
  return rollout;
}

absl::StatusOr<Fleet> RolloutManager::ReadFleet(const std::string& selector) const {
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, registry_.Select(selector));
  return FleetByName(std::move(nodes));
}

absl::StatusOr<VerdictsById> RolloutManager::ReadVerdicts(const v1::Rollout& rollout) {
  VerdictsById verdicts;
  for (const int id : VerdictsToReport(rollout)) {
    v1::GetVerdictRequest request;
    request.set_id(id);
    ASSIGN_OR_RETURN(v1::GetVerdictResponse stored, store_.GetVerdict(request));
    verdicts[id].Swap(stored.mutable_verdict());
  }
  return verdicts;
}

std::vector<v1::Waiver> RolloutManager::KeptWaivers() {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Waiver> waivers;
  for (const auto& [id, job] : jobs_) {
    for (const v1::Waiver& waiver : job.rollout.kept_waivers()) {
      if (FromTimestamp(waiver.expire_time()) > options_.clocks.wall()) waivers.push_back(waiver);
    }
  }
  return waivers;
}

// NOLINTNEXTLINE(readability-make-member-function-const): every handler has the same form.
absl::StatusOr<v1::GetRolloutSetupResponse> RolloutManager::GetRolloutSetup(
    const v1::GetRolloutSetupRequest& /*request*/) {
  v1::GetRolloutSetupResponse response;
  response.set_commands(!options_.config.commands.empty());
  response.set_kubernetes(options_.config.kubernetes);
  return response;
}

absl::StatusOr<v1::GetRolloutResponse> RolloutManager::GetRollout(
    const v1::GetRolloutRequest& request) {
  v1::GetRolloutResponse response;
  v1::Rollout& rollout = *response.mutable_rollout();
  ASSIGN_OR_RETURN(rollout, Copy(request.id()));
  if (!request.with_report()) return response;
  ASSIGN_OR_RETURN(const VerdictsById verdicts, ReadVerdicts(rollout));
  *rollout.mutable_report() = RolloutReport(rollout, verdicts);
  return response;
}

absl::StatusOr<v1::Rollout> RolloutManager::PlanOwn(const v1::StartRolloutRequest& request) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, options_.config.OpenBackend());
  ASSIGN_OR_RETURN(const Fleet chosen, ReadFleet(request.spec().nodes()));
  ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet());
  std::vector<v1::Rollout> others;
  {
    const absl::MutexLock lock(mutex_);
    for (const auto& [id, job] : jobs_) {
      if (!HasEnded(job.rollout)) others.push_back(job.rollout);
    }
  }
  return PlanRollout(request, chosen, fleet, *backend, others);
}

// A caller may have written the record, and to a site's tools a name such as "all" means more than
// one node. So the coordinator acts only on names under which an agent has reported.
absl::Status RolloutManager::CheckOwn(const v1::Rollout& rollout) {
  if (!options_.config.ActsThrough(rollout.backend())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the coordinator is not set up to act on rollout ", rollout.id(), "; pass ",
                     rollout.backend() == v1::ROLLOUT_BACKEND_COMMANDS ? "--commands FILE"
                                                                       : "--kubeconfig FILE"));
  }
  for (const v1::RolloutNode& node : rollout.nodes()) {
    if (TakesNoPart(node)) continue;
    ASSIGN_OR_RETURN(const std::vector<v1::StackRecord> history, store_.StackHistory(node.name()));
    if (history.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("no agent has ever reported as \"", node.name(), "\""));
    }
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, options_.config.OpenBackend());
  return backend->Recognise(rollout);
}

absl::Status RolloutManager::GiveLease(const std::string& holder, v1::Rollout& rollout) {
  RETURN_IF_ERROR(CheckRollout(rollout));
  RETURN_IF_ERROR(
      CheckLimit(holder.size(), kLongestHolder, "bytes in the name of a lease's holder"));
  if (rollout.state() == v1::ROLLOUT_STATE_RUNNING) {
    for (const auto& [id, job] : jobs_) RETURN_IF_ERROR(CheckPolicyIsFree(rollout, job.rollout));
  }
  rollout.mutable_lease()->set_lapsed(false);
  rollout.mutable_lease()->set_by_coordinator(holder.empty());
  rollout.set_driven_by(holder.empty() ? own_actors_.holder() : holder);
  rollout.clear_action_error();
  return absl::OkStatus();
}

absl::StatusOr<v1::StartRolloutResponse> RolloutManager::StartRollout(
    const v1::StartRolloutRequest& request, const std::string& who) {
  if (request.has_plan() == request.holder().empty()) {
    return absl::InvalidArgumentError("a plan and the name of its holder go together");
  }
  v1::StartRolloutResponse response;
  v1::Rollout& rollout = *response.mutable_rollout() = request.plan();
  if (!request.has_plan()) {
    ASSIGN_OR_RETURN(rollout, PlanOwn(request));
  }
  KeepOwnFields({}, rollout);
  rollout.clear_id();
  *rollout.mutable_create_time() = ToTimestamp(options_.clocks.wall());
  if (request.dry_run()) return response;
  rollout.set_state(v1::ROLLOUT_STATE_RUNNING);
  const absl::MutexLock lock(mutex_);
  RETURN_IF_ERROR(GiveLease(request.holder(), rollout));
  ASSIGN_OR_RETURN(const Job* job,
                   Save(rollout, {.name = who, .time = options_.clocks.wall()}, "start"));
  rollout = job->rollout;
  return response;
}

absl::StatusOr<v1::ChangeRolloutResponse> RolloutManager::AcceptBaselines(
    const v1::Rollout& rollout, const std::string& who) {
  ASSIGN_OR_RETURN(const VerdictsById verdicts, ReadVerdicts(rollout));
  std::map<int, std::vector<std::string>> nodes;  // By run.
  for (const v1::RolloutNode& node : rollout.nodes()) {
    const auto verdict = verdicts.find(node.verdict());
    if (node.state() != v1::ROLLOUT_NODE_STATE_UPGRADED || verdict == verdicts.end() ||
        verdict->second.candidate_runs().empty()) {
      continue;
    }
    // The others are its rechecks.
    nodes[std::ranges::min(verdict->second.candidate_runs())].push_back(node.name());
  }
  v1::ChangeRolloutResponse response;
  *response.mutable_rollout() = rollout;
  for (const auto& [run, names] : nodes) {
    v1::AcceptBaselineRequest request;
    request.set_run(run);
    request.set_nodes(absl::StrJoin(names, ","));
    ASSIGN_OR_RETURN(const v1::AcceptBaselineResponse accepted,
                     options_.accept_baseline(request, who));
    response.mutable_nodes()->MergeFrom(accepted.nodes());
  }
  return response;
}

absl::StatusOr<v1::ChangeRolloutResponse> RolloutManager::ChangeRollout(const Change& request,
                                                                        const std::string& who) {
  if (request.id() <= 0) return absl::InvalidArgumentError("name the rollout");
  ASSIGN_OR_RETURN(const v1::Rollout before, Copy(request.id()));
  const Change::Command command = request.command();
  if ((command == Change::COMMAND_ACCEPT || command == Change::COMMAND_KEEP_WAIVERS) &&
      before.state() != v1::ROLLOUT_STATE_DONE) {
    return absl::FailedPreconditionError(absl::StrCat("rollout ", before.id(), " is not done"));
  }
  if (command == Change::COMMAND_ACCEPT) return AcceptBaselines(before, who);
  std::vector<v1::Waiver> waivers;
  if (command == Change::COMMAND_KEEP_WAIVERS) {
    ASSIGN_OR_RETURN(const VerdictsById verdicts, ReadVerdicts(before));
    waivers = UsedWaivers(before, verdicts);
    if (waivers.empty())
      return absl::NotFoundError(absl::StrCat("rollout ", before.id(), " used no waiver"));
  }
  const bool takes_up = NeedsLease(command) && request.holder().empty();
  if (takes_up) {
    RETURN_IF_ERROR(CheckOwn(before));
  }
  ASSIGN_OR_RETURN(const Fleet fleet, ReadFleet());

  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(Job * job, Find(request.id()));
  v1::Rollout rollout = job->rollout;
  if (takes_up &&
      !std::ranges::equal(rollout.nodes(), before.nodes(), [](const auto& a, const auto& b) {
        return a.name() == b.name() && TakesNoPart(a) == TakesNoPart(b);
      })) {
    return absl::AbortedError(
        absl::StrCat("somebody else has changed rollout ", rollout.id(), " meanwhile"));
  }
  const Actor actor = {.name = who, .time = options_.clocks.wall()};
  if (command == Change::COMMAND_KEEP_WAIVERS || command == Change::COMMAND_DROP_WAIVERS) {
    rollout.mutable_kept_waivers()->Assign(waivers.begin(), waivers.end());
  } else {
    RETURN_IF_ERROR(ApplyCommand(request, fleet, actor.time, rollout));
  }
  if (NeedsLease(command)) {
    RETURN_IF_ERROR(GiveLease(request.holder(), rollout));
  }
  const v1::RolloutBatch batch = job->rollout.batch();
  ASSIGN_OR_RETURN(job, Save(std::move(rollout), actor, AuditedAs(request)));
  if (request.force() && job->rollout.has_action()) {
    RETURN_IF_ERROR(AbandonAction(*job));
  }
  // This only frees GPUs sooner: a run that is left to finish does no harm.
  const bool runs_unwanted = HasEnded(job->rollout) || job->rollout.batch().run() != batch.run();
  for (const int run : {batch.run(), batch.control_run()}) {
    if (run != 0 && runs_unwanted) scheduler_.CancelRun(run, actor).IgnoreError();
  }
  v1::ChangeRolloutResponse response;
  *response.mutable_rollout() = job->rollout;
  return response;
}

}  // namespace gpugate
