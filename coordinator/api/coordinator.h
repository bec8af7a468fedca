#ifndef GPUGATE_COORDINATOR_API_COORDINATOR_H_
#define GPUGATE_COORDINATOR_API_COORDINATOR_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/clocks.h"
#include "common/base/unique_fd.h"
#include "coordinator/api/config.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/runs/scheduler.h"
#include "coordinator/schedules/schedule_manager.h"
#include "coordinator/schedules/scheduled_gate.h"
#include "coordinator/store/backups.h"
#include "coordinator/store/leader_watch.h"
#include "coordinator/store/store.h"
#include "coordinator/verdicts/live_gates.h"

namespace gpugate {

class Exporter;
class RolloutManager;
class WebhookSender;

// The whole service without its network. Thread-safe.
class Coordinator {
 public:
  struct Options {
    std::filesystem::path state_dir;
    std::optional<PostgresAddress> database;  // Otherwise it is a file in the state folder.
    SqliteOptions sqlite;
    LeaderWatch::Options leadership;
    absl::Duration node_timeout = absl::Minutes(15);
    absl::Duration retention;     // Zero keeps everything.
    absl::Duration keep_samples;  // Likewise.
    std::vector<v1::Schedule> schedules;
    v1::Policy policy;  // For the schedules' verdicts.
    bool export_everything = false;
    Config config;
    Clocks clocks;
  };

  // AlreadyExists means that another coordinator of the database leads.
  static absl::StatusOr<std::unique_ptr<Coordinator>> Open(const Options& options);
  ~Coordinator();

  // The RPCs of coordinator_service.proto. These only read, and a viewer may call them.
  absl::StatusOr<v1::ListNodesResponse> ListNodes(const v1::ListNodesRequest& request);
  absl::StatusOr<v1::ListStackHistoryResponse> ListStackHistory(
      const v1::ListStackHistoryRequest& request);
  absl::StatusOr<v1::GetRunResponse> GetRun(const v1::GetRunRequest& request);
  absl::StatusOr<v1::ListRunsResponse> ListRuns(const v1::ListRunsRequest& request);
  absl::StatusOr<v1::ListTrialsResponse> ListTrials(const v1::ListTrialsRequest& request);
  absl::StatusOr<v1::ListBaselinesResponse> ListBaselines(const v1::ListBaselinesRequest& request);
  absl::StatusOr<v1::ListHistoryResponse> ListHistory(const v1::ListHistoryRequest& request);
  absl::StatusOr<v1::FindOutliersResponse> FindOutliers(const v1::FindOutliersRequest& request);
  absl::StatusOr<v1::FindChangesResponse> FindChanges(const v1::FindChangesRequest& request);
  absl::StatusOr<v1::GetVerdictResponse> GetVerdict(const v1::GetVerdictRequest& request);
  absl::StatusOr<v1::ListVerdictPartsResponse> ListVerdictParts(
      const v1::ListVerdictPartsRequest& request);
  absl::StatusOr<v1::ListVerdictsResponse> ListVerdicts(const v1::ListVerdictsRequest& request);
  absl::StatusOr<v1::GetLiveGateResponse> GetLiveGate(const v1::GetLiveGateRequest& request);
  absl::StatusOr<v1::ListSchedulesResponse> ListSchedules(const v1::ListSchedulesRequest& request);
  absl::StatusOr<v1::ListRolloutsResponse> ListRollouts(const v1::ListRolloutsRequest& request);
  absl::StatusOr<v1::ListAuditResponse> ListAudit(const v1::ListAuditRequest& request);

  // These take an operator, whose name goes into the audit log.
  absl::StatusOr<v1::CreateRunResponse> CreateRun(const v1::CreateRunRequest& request,
                                                  const std::string& who);
  absl::StatusOr<v1::CancelRunResponse> CancelRun(const v1::CancelRunRequest& request,
                                                  const std::string& who);
  absl::StatusOr<v1::AcceptBaselineResponse> AcceptBaseline(
      const v1::AcceptBaselineRequest& request, const std::string& who);
  absl::StatusOr<v1::PinBaselineResponse> PinBaseline(const v1::PinBaselineRequest& request,
                                                      const std::string& who);
  absl::StatusOr<v1::ImportRunsResponse> ImportRuns(const v1::ImportRunsRequest& request,
                                                    const std::string& who);
  absl::StatusOr<v1::GateResponse> Gate(const v1::GateRequest& request, const std::string& who);
  absl::StatusOr<v1::QualifyResponse> Qualify(const v1::QualifyRequest& request,
                                              const std::string& who);
  absl::StatusOr<v1::DismissFaultsResponse> DismissFaults(const v1::DismissFaultsRequest& request,
                                                          const std::string& who);
  absl::StatusOr<v1::StartGateResponse> StartGate(const v1::StartGateRequest& request,
                                                  const std::string& who);
  absl::StatusOr<v1::RemoveNodeResponse> RemoveNode(const v1::RemoveNodeRequest& request,
                                                    const std::string& who);
  absl::StatusOr<v1::AddScheduleResponse> AddSchedule(const v1::AddScheduleRequest& request,
                                                      const std::string& who);
  absl::StatusOr<v1::PauseScheduleResponse> PauseSchedule(const v1::PauseScheduleRequest& request,
                                                          const std::string& who);
  absl::StatusOr<v1::RemoveScheduleResponse> RemoveSchedule(
      const v1::RemoveScheduleRequest& request, const std::string& who);
  absl::StatusOr<v1::SaveRolloutResponse> SaveRollout(const v1::SaveRolloutRequest& request,
                                                      const std::string& who);
  absl::StatusOr<v1::BackupResponse> Backup(const v1::BackupRequest& request,
                                            const std::string& who);

  // One agent's stream, a message at a time. After an error the stream must be closed.
  absl::Status OnHello(const v1::Hello& hello, const std::shared_ptr<AgentLink>& link);
  absl::Status OnMessage(const std::string& node, AgentLink& link,
                         const v1::AttachRequest& message);
  void OnClosed(const std::string& node, const AgentLink& link);

  // What is due with the passing of time. Call each about once a second, from a thread of its own:
  // the last two can take a while.
  absl::Status MaintainNodes();
  absl::Status MaintainSchedules();
  absl::Status MaintainStore();
  // The same for live gates and rollouts, whose callers wait: call it many times a second.
  absl::Status MaintainJobs();

  // See Announce. It does nothing on SQLite.
  absl::Status AnnounceToOthers(std::string_view notice);

  // It has the RPCs of rollout_service.proto.
  RolloutManager& rollouts() { return *rollouts_; }

  // One for each webhook of the config. They must not outlive the coordinator.
  std::vector<std::shared_ptr<WebhookSender>> MakeWebhookSenders();

  const std::shared_ptr<Exporter>& exporter() const { return exporter_; }

 private:
  Coordinator(const Options& options, UniqueFd lock, std::unique_ptr<Store> store,
              std::unique_ptr<LeaderWatch> watch, std::unique_ptr<Registry> registry);

  Actor Now(const std::string& who) const { return {.name = who, .time = clocks_.wall()}; }

  const Clocks clocks_;
  const absl::Duration retention_;
  const absl::Duration keep_samples_;
  const std::vector<Webhook> webhooks_;
  const UniqueFd state_lock_;
  const std::unique_ptr<Store> store_;
  const std::unique_ptr<LeaderWatch> leader_watch_;  // Null on SQLite.
  const std::unique_ptr<Registry> registry_;
  const std::shared_ptr<Exporter> exporter_;
  Scheduler scheduler_;
  LiveGates gates_;
  const std::unique_ptr<RolloutManager> rollouts_;
  ScheduledGate scheduled_gate_;
  ScheduleManager schedules_;
  Backups backups_;
  absl::Time next_pruning_ = absl::InfinitePast();  // MaintainStore's own.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_API_COORDINATOR_H_
