// The part of Coordinator that does what operators ask.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/results.h"
#include "coordinator/api/coordinator.h"
#include "coordinator/metrics/exporter.h"
#include "coordinator/rollouts/rollout_manager.h"
#include "coordinator/verdicts/dismissal.h"
#include "coordinator/verdicts/stored_qualification.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

absl::Status CheckImportable(const v1::Results& run) {
  if (run.trials().empty()) return absl::InvalidArgumentError("a run to import has no trials");
  for (const v1::Trial& trial : run.trials()) {
    RETURN_IF_ERROR(CheckName("node", trial.node()));
    RETURN_IF_ERROR(CheckLimit(trial.ByteSizeLong(), kLargestTrial, "bytes in a trial"));
    if (!std::ranges::all_of(trial.measurements(), IsWellFormed))
      return absl::InvalidArgumentError("a trial to import is malformed");
  }
  return absl::OkStatus();
}

// Whoever accepts "the latest run" means one that they have seen.
absl::Status CheckNotAFailedScheduledRun(const v1::Run& run,
                                         const std::vector<std::string>& nodes) {
  const auto failed = std::ranges::find_if(run.tasks(), [&](const v1::Task& task) {
    return (task.failed_verdict() != 0 || task.failed_results() > 0) &&
           std::ranges::binary_search(nodes, task.node());
  });
  if (!run.created_by().starts_with("schedule:") || failed == run.tasks().end())
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the latest run, ", run.id(), ", was made by ", run.created_by(), " and failed on ",
      failed->node(), "; name the run that you mean, and with --nodes the nodes"));
}

}  // namespace

absl::StatusOr<v1::CreateRunResponse> Coordinator::CreateRun(const v1::CreateRunRequest& request,
                                                             const std::string& who) {
  v1::CreateRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(),
                   scheduler_.CreateRun(request.spec(), Now(who), request.request_id()));
  if (!request.spec().nodes().empty()) return response;
  registry_->ForEach([&](const Registry::Member& member) {
    const v1::Node& node = member.node;
    if (!node.online() && node.has_last_seen_time()) response.add_offline_nodes(node.name());
  });
  return response;
}

absl::StatusOr<v1::CancelRunResponse> Coordinator::CancelRun(const v1::CancelRunRequest& request,
                                                             const std::string& who) {
  v1::CancelRunResponse response;
  ASSIGN_OR_RETURN(*response.mutable_run(), scheduler_.CancelRun(request.id(), Now(who)));
  return response;
}

absl::StatusOr<v1::AcceptBaselineResponse> Coordinator::AcceptBaseline(
    const v1::AcceptBaselineRequest& request, const std::string& who) {
  v1::AcceptBaselineRequest completed = request;
  if (completed.name().empty()) completed.set_name(kDefaultBaseline);
  RETURN_IF_ERROR(CheckName("baseline", completed.name()));
  ASSIGN_OR_RETURN(const v1::Run run, store_->GetRun(request.run()));
  completed.set_run(run.id());
  ASSIGN_OR_RETURN(const auto chosen, NodesOfRun(run, request.nodes(), *registry_));
  if (request.run() == 0) {
    RETURN_IF_ERROR(CheckNotAFailedScheduledRun(run, chosen));
  }
  ASSIGN_OR_RETURN(const auto nodes, store_->AcceptBaseline(completed, chosen, Now(who)));
  for (const std::string& node : nodes) exporter_->MarkStale(node);
  v1::AcceptBaselineResponse response;
  response.set_run(run.id());
  response.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  return response;
}

absl::StatusOr<v1::PinBaselineResponse> Coordinator::PinBaseline(
    const v1::PinBaselineRequest& request, const std::string& who) {
  const std::string name = request.name().empty() ? std::string(kDefaultBaseline) : request.name();
  ASSIGN_OR_RETURN(const std::vector<v1::Node> selected, registry_->Select(request.nodes()));
  ASSIGN_OR_RETURN(const auto nodes,
                   store_->PinBaseline(name, selected, request.pinned(), Now(who)));
  if (nodes.empty())
    return absl::NotFoundError(absl::StrCat("those nodes have no baseline \"", name,
                                            "\"; gpugate baseline list shows them"));
  v1::PinBaselineResponse response;
  response.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  return response;
}

absl::StatusOr<v1::ImportRunsResponse> Coordinator::ImportRuns(const v1::ImportRunsRequest& request,
                                                               const std::string& who) {
  for (const v1::Results& run : request.runs()) RETURN_IF_ERROR(CheckImportable(run));
  ASSIGN_OR_RETURN(v1::ImportRunsResponse response, store_->ImportRuns(request, Now(who)));
  for (const v1::Results& run : request.runs()) {
    for (const v1::Trial& trial : run.trials()) registry_->AddImported(trial.node());
  }
  return response;
}

absl::StatusOr<v1::GateResponse> Coordinator::Gate(const v1::GateRequest& request,
                                                   const std::string& who) {
  return gates_.JudgeNow(request, Now(who));
}

absl::StatusOr<v1::StartGateResponse> Coordinator::StartGate(const v1::StartGateRequest& request,
                                                             const std::string& who) {
  v1::StartGateResponse response;
  ASSIGN_OR_RETURN(*response.mutable_gate(), gates_.Start(request.gate(), Now(who)));
  return response;
}

absl::StatusOr<v1::QualifyResponse> Coordinator::Qualify(const v1::QualifyRequest& request,
                                                         const std::string& who) {
  v1::QualifyResponse response;
  ASSIGN_OR_RETURN(*response.mutable_verdict(),
                   QualifyNodes(request, *store_, *registry_, Now(who)));
  for (const std::string& node : response.verdict().qualification().accepted())
    exporter_->MarkStale(node);
  return response;
}

absl::StatusOr<v1::DismissFaultsResponse> Coordinator::DismissFaults(
    const v1::DismissFaultsRequest& request, const std::string& who) {
  return DismissRuns(request, *store_, *registry_, Now(who));
}

absl::StatusOr<v1::RemoveNodeResponse> Coordinator::RemoveNode(const v1::RemoveNodeRequest& request,
                                                               const std::string& who) {
  RETURN_IF_ERROR(registry_->Remove(request.node(), Now(who)));
  exporter_->MarkStale(request.node());
  return v1::RemoveNodeResponse();
}

absl::StatusOr<v1::AddScheduleResponse> Coordinator::AddSchedule(
    const v1::AddScheduleRequest& request, const std::string& who) {
  v1::AddScheduleResponse response;
  ASSIGN_OR_RETURN(*response.mutable_schedule(), schedules_.Add(request.schedule(), Now(who)));
  return response;
}

absl::StatusOr<v1::PauseScheduleResponse> Coordinator::PauseSchedule(
    const v1::PauseScheduleRequest& request, const std::string& who) {
  v1::PauseScheduleResponse response;
  ASSIGN_OR_RETURN(*response.mutable_schedule(),
                   schedules_.Pause(request.name(), request.paused(), Now(who)));
  return response;
}

absl::StatusOr<v1::RemoveScheduleResponse> Coordinator::RemoveSchedule(
    const v1::RemoveScheduleRequest& request, const std::string& who) {
  RETURN_IF_ERROR(schedules_.Remove(request.name(), Now(who)));
  // Its verdicts are no longer anybody's latest.
  for (const v1::Node& node : registry_->List()) exporter_->MarkStale(node.name());
  return v1::RemoveScheduleResponse();
}

absl::StatusOr<v1::SaveRolloutResponse> Coordinator::SaveRollout(
    const v1::SaveRolloutRequest& request, const std::string& who) {
  v1::SaveRolloutResponse response;
  ASSIGN_OR_RETURN(*response.mutable_rollout(), rollouts_->SaveForCaller(request, Now(who)));
  return response;
}

absl::StatusOr<v1::BackupResponse> Coordinator::Backup(const v1::BackupRequest& request,
                                                       const std::string& who) {
  return backups_.Read(request, Now(who));
}

}  // namespace gpugate
