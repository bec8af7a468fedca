// The part of Coordinator that starts it, talks to agents and keeps time.

#include "coordinator/api/coordinator.h"

#include <functional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "coordinator/metrics/exporter.h"
#include "coordinator/rollouts/rollout_manager.h"
#include "coordinator/webhooks/webhook_sender.h"

namespace gpugate {
namespace {

constexpr absl::Duration kPruningInterval = absl::Minutes(10);

v1::AttachResponse Heartbeat() {
  v1::AttachResponse message;
  message.mutable_heartbeat();
  return message;
}

// Takes steps while they find work, but for a fifth of a second at most. Returns whether the last
// did.
absl::StatusOr<bool> RepeatBriefly(absl::FunctionRef<absl::StatusOr<bool>()> step) {
  const absl::Time deadline = SteadyNow() + absl::Milliseconds(200);
  bool worked = true;
  while (worked && SteadyNow() < deadline) {
    ASSIGN_OR_RETURN(worked, step());
  }
  return worked;
}

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const Coordinator::Options& options) {
  const std::filesystem::path file = options.state_dir / kDatabaseFile;
  if (!options.database) return Store::Open(file, options.sqlite);
  // Otherwise a fleet's baselines would seem to have vanished.
  if (std::error_code error; std::filesystem::exists(file, error)) {
    ASSIGN_OR_RETURN(const auto server,
                     PostgresDatabase::Connect(*options.database, "gpugate-reader"));
    ASSIGN_OR_RETURN(const int version, SchemaVersionOf(*server));
    if (version == 0) {
      return absl::FailedPreconditionError(
          absl::StrCat(server->name(), " is empty, and ", file.string(),
                       " exists; copy it there with gpugate migrate, or move it away"));
    }
  }
  return Store::Open(*options.database);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Open(const Options& options) {
  ASSIGN_OR_RETURN(UniqueFd lock, LockStateFolder(options.state_dir, "coordinator"));
  ASSIGN_OR_RETURN(auto store, OpenStore(options));
  auto watch =
      options.database ? std::make_unique<LeaderWatch>(*store, options.leadership) : nullptr;
  RETURN_IF_ERROR(OpenWebhookQueues(options.config.notify, *store));
  ASSIGN_OR_RETURN(auto registry, Registry::Open(*store, options.clocks));
  auto coordinator = absl::WrapUnique(new Coordinator(options, std::move(lock), std::move(store),
                                                      std::move(watch), std::move(registry)));
  RETURN_IF_ERROR(coordinator->gates_.Load());
  RETURN_IF_ERROR(coordinator->rollouts_->Load());
  RETURN_IF_ERROR(coordinator->schedules_.Load(options.schedules));
  return coordinator;
}

Coordinator::Coordinator(const Options& options, UniqueFd lock, std::unique_ptr<Store> store,
                         std::unique_ptr<LeaderWatch> watch, std::unique_ptr<Registry> registry)
    : clocks_(options.clocks),
      retention_(options.retention),
      keep_samples_(options.keep_samples),
      webhooks_(options.config.notify),
      state_lock_(std::move(lock)),
      store_(std::move(store)),
      leader_watch_(std::move(watch)),
      registry_(std::move(registry)),
      exporter_(std::make_shared<Exporter>(
          *store_, *registry_,
          Exporter::Options{.export_everything = options.export_everything, .clocks = clocks_})),
      scheduler_(*store_, *registry_,
                 {.clocks = clocks_,
                  .node_timeout = options.node_timeout,
                  .on_results = [this](const std::string& node) { exporter_->MarkStale(node); }}),
      gates_(
          *store_, *registry_, scheduler_,
          {.clocks = clocks_,
           .on_first_baseline = [this](const std::string& node) { exporter_->MarkStale(node); }}),
      rollouts_(std::make_unique<RolloutManager>(
          *store_, *registry_, scheduler_, gates_,
          RolloutManager::Options{
              .config = options.config.rollout,
              .state_dir = options.state_dir,
              .clocks = clocks_,
              .accept_baseline = std::bind_front(&Coordinator::AcceptBaseline, this)})),
      scheduled_gate_(*store_, gates_,
                      [this, own = options.policy] {
                        v1::Policy policy = own;
                        for (const v1::Waiver& waiver : rollouts_->KeptWaivers())
                          *policy.add_waivers() = waiver;
                        return policy;
                      }),
      schedules_(*store_, *registry_, scheduler_, clocks_,
                 [this](const v1::Schedule& schedule, const std::string& node,
                        const std::vector<int>& runs, bool may_recheck) {
                   auto rechecks =
                       scheduled_gate_.Judge(schedule, node, runs, may_recheck, clocks_.wall());
                   exporter_->MarkStale(node);
                   return rechecks;
                 }),
      backups_(*store_, options.state_dir) {}

Coordinator::~Coordinator() = default;

absl::Status Coordinator::AnnounceToOthers(std::string_view notice) {
  return leader_watch_ != nullptr ? store_->AnnounceToOthers(notice) : absl::OkStatus();
}

absl::Status Coordinator::OnHello(const v1::Hello& hello, const std::shared_ptr<AgentLink>& link) {
  RETURN_IF_ERROR(registry_->Attach(hello, link));
  scheduler_.OnInterrupted(hello.node());
  exporter_->MarkStale(hello.node(), Exporter::Change::kAttached);
  link->Send(Heartbeat());
  return absl::OkStatus();
}

absl::Status Coordinator::OnMessage(const std::string& node, AgentLink& link,
                                    const v1::AttachRequest& message) {
  if (!registry_->Hear(node, link)) return absl::AbortedError("the agent has connected again");
  switch (message.message_case()) {
    case v1::AttachRequest::kHello:
      return absl::InvalidArgumentError("a stream has only one Hello");
    case v1::AttachRequest::kHeartbeat:
      link.Send(Heartbeat());
      break;
    case v1::AttachRequest::kInventory:
      return registry_->UpdateInventory(node, message.inventory());
    case v1::AttachRequest::kLabels:
      return registry_->UpdateLabels(node, message.labels());
    case v1::AttachRequest::kReady:
      return scheduler_.OnReady(node);
    case v1::AttachRequest::kRefusal:
      return scheduler_.OnRefusal(node, message.refusal());
    case v1::AttachRequest::kGroupReady:
      return scheduler_.OnGroupReady(node, message.group_ready());
    case v1::AttachRequest::kGroupReport:
      return scheduler_.OnGroupReport(node, message.group_report());
    case v1::AttachRequest::kTrial: {
      ASSIGN_OR_RETURN(const bool is_new, scheduler_.OnTrial(node, message.trial()));
      if (is_new) exporter_->CountIngest(message.trial().trial());
      break;
    }
    case v1::AttachRequest::MESSAGE_NOT_SET:  // From a newer agent.
      break;
  }
  return absl::OkStatus();
}

void Coordinator::OnClosed(const std::string& node, const AgentLink& link) {
  if (registry_->Detach(node, link)) scheduler_.OnInterrupted(node);
}

std::vector<std::shared_ptr<WebhookSender>> Coordinator::MakeWebhookSenders() {
  std::vector<std::shared_ptr<WebhookSender>> senders;
  senders.reserve(webhooks_.size());
  for (const Webhook& webhook : webhooks_) {
    senders.push_back(std::make_shared<WebhookSender>(*store_, webhook,
                                                      WebhookSender::Options{.clocks = clocks_}));
  }
  return senders;
}

absl::Status Coordinator::MaintainNodes() {
  absl::Status status = registry_->Sweep();
  status.Update(scheduler_.Tick());
  return status;
}

absl::Status Coordinator::MaintainSchedules() { return schedules_.Tick(); }

absl::Status Coordinator::MaintainJobs() {
  absl::Status status = gates_.Tick();
  status.Update(rollouts_->Tick());
  return status;
}

absl::Status Coordinator::MaintainStore() {
  // Pruning comes first, since on a full disk it is the only one that can succeed.
  if (clocks_.steady() >= next_pruning_) {
    ASSIGN_OR_RETURN(const bool has_more, RepeatBriefly([this]() -> absl::StatusOr<bool> {
                       ASSIGN_OR_RETURN(const bool pruned,
                                        retention_ == absl::ZeroDuration()
                                            ? false
                                            : store_->PruneOneRun(clocks_.wall() - retention_));
                       if (pruned || keep_samples_ == absl::ZeroDuration()) return pruned;
                       return store_->ShrinkSomeRuns(clocks_.wall() - keep_samples_);
                     }));
    if (!has_more) next_pruning_ = clocks_.steady() + kPruningInterval;
  }
  return RepeatBriefly([this] { return store_->SummariseSomeRuns(); }).status();
}

}  // namespace gpugate
