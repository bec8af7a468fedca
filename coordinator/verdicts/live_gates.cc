#include "coordinator/verdicts/live_gates.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

enum class Progress { kGoing, kEnded, kGaveWay };

absl::StatusOr<Progress> ProgressOf(const std::vector<int>& runs, Store& store) {
  Progress progress = Progress::kEnded;
  for (const int id : runs) {
    const absl::StatusOr<v1::Run> run = store.GetRun(id);
    // A run is removed if all of its nodes give way before their first trial.
    if (!absl::IsNotFound(run.status())) {
      RETURN_IF_ERROR(run.status());
    }
    if (run.ok() && run->state() < v1::RUN_STATE_DONE) return Progress::kGoing;
    if (!run.ok()) {
      if (id == runs.back()) progress = Progress::kGaveWay;
      continue;
    }
    // A node that drops out simply stays a suspect, but a cancellation with no reason is a
    // person's.
    const bool by_person = std::ranges::any_of(run->tasks(), [](const v1::Task& task) {
      return task.state() == v1::RUN_STATE_CANCELLED && task.error().empty();
    });
    if (by_person) return absl::CancelledError(absl::StrCat("run ", id, " was cancelled"));
  }
  return progress;
}

}  // namespace

LiveGates::LiveGates(Store& store, const Registry& registry, Scheduler& scheduler, Options options)
    : store_(store), registry_(registry), scheduler_(scheduler), options_(std::move(options)) {}

absl::Status LiveGates::Load() {
  ASSIGN_OR_RETURN(const std::vector<v1::LiveGate> jobs, store_.OpenLiveGates());
  const absl::MutexLock lock(mutex_);
  for (const v1::LiveGate& job : jobs) open_[job.id()] = job;
  return absl::OkStatus();
}

absl::StatusOr<v1::GateResponse> LiveGates::Record(const v1::GateRequest& request,
                                                   GateResult result, const Actor& actor,
                                                   const Store::VerdictOrigin& origin) {
  if (result.response.baseline_recorded()) options_.on_first_baseline(result.nodes.front());
  if (!result.response.has_verdict()) return std::move(result.response);
  v1::Verdict& verdict = *result.response.mutable_verdict();
  ASSIGN_OR_RETURN(verdict, store_.AddVerdict(request, std::move(verdict), result.nodes, actor,
                                              origin, result.failed));
  return std::move(result.response);
}

absl::StatusOr<v1::GateResponse> LiveGates::JudgeNow(const v1::GateRequest& request,
                                                     const Actor& actor,
                                                     const Store::VerdictOrigin& origin) {
  ASSIGN_OR_RETURN(GateResult result, RunGate(request, store_, registry_, actor));
  return Record(request, std::move(result), actor, origin);
}

absl::StatusOr<std::optional<v1::GateResponse>> LiveGates::Advance(
    const v1::GateRequest& request, const Actor& actor, std::vector<int>& measuring,
    const Store::VerdictOrigin& origin) {
  ASSIGN_OR_RETURN(const Progress progress, ProgressOf(measuring, store_));
  if (progress == Progress::kGoing) return std::nullopt;
  ASSIGN_OR_RETURN(GateResult result, RunGate(request, store_, registry_, actor));
  measuring = result.measuring;
  // A look that left no trace took nothing from the budget, and would be asked for without end.
  if (progress == Progress::kGaveWay) result.response.clear_rechecks();
  for (const v1::RunSpec& spec : result.response.rechecks()) {
    // Two callers with the same suspects share a look.
    const std::string request_id =
        absl::StrCat("recheck after ", result.latest_recheck, "/", Digest(spec));
    ASSIGN_OR_RETURN(const v1::Run run, scheduler_.CreateRun(spec, actor, request_id));
    measuring.push_back(run.id());
  }
  if (!measuring.empty()) return std::nullopt;
  return Record(request, std::move(result), actor, origin);
}

absl::StatusOr<v1::LiveGate> LiveGates::Start(const v1::GateRequest& request, const Actor& actor) {
  {
    const absl::MutexLock lock(mutex_);
    for (const auto& [id, job] : open_) {
      if (Digest(job.request()) == Digest(request)) return job;
    }
  }
  v1::LiveGate job;
  *job.mutable_request() = request;
  job.set_created_by(actor.name);
  std::vector<int> measuring;
  ASSIGN_OR_RETURN(std::optional<v1::GateResponse> response, Advance(request, actor, measuring));
  if (response) {
    *job.mutable_response() = *std::move(response);
    return job;
  }
  job.mutable_measuring()->Assign(measuring.begin(), measuring.end());
  ASSIGN_OR_RETURN(const int id, store_.PutLiveGate(job));
  job.set_id(id);
  const absl::MutexLock lock(mutex_);
  return open_[id] = job;
}

absl::StatusOr<v1::LiveGate> LiveGates::Get(int id) {
  ASSIGN_OR_RETURN(v1::LiveGate job, store_.GetLiveGate(id));
  if (!job.response().has_verdict()) return job;
  v1::GetVerdictRequest request;
  request.set_id(job.response().verdict().id());
  request.set_summary(job.request().summary());
  ASSIGN_OR_RETURN(v1::GetVerdictResponse stored, store_.GetVerdict(request));
  job.mutable_response()->mutable_verdict()->Swap(stored.mutable_verdict());
  return job;
}

absl::Status LiveGates::AdvanceJob(v1::LiveGate& job) {
  std::vector<int> measuring(job.measuring().begin(), job.measuring().end());
  const absl::StatusOr<std::optional<v1::GateResponse>> turn =
      Advance(job.request(), {.name = job.created_by(), .time = options_.clocks.wall()}, measuring);
  if (!turn.ok()) {
    job.set_error(Printable(turn.status().message()));
  } else if (const std::optional<v1::GateResponse>& response = *turn) {
    // The verdict is stored already, and may be large.
    job.mutable_response()->set_baseline_recorded(response->baseline_recorded());
    if (response->has_verdict())
      job.mutable_response()->mutable_verdict()->set_id(response->verdict().id());
  } else if (std::ranges::equal(measuring, job.measuring())) {
    return absl::OkStatus();
  }
  job.mutable_measuring()->Assign(measuring.begin(), measuring.end());
  return store_.PutLiveGate(job).status();
}

absl::Status LiveGates::Tick() {
  std::map<int, v1::LiveGate> jobs;
  {
    const absl::MutexLock lock(mutex_);
    jobs = open_;
  }
  absl::Status status;
  for (auto& [id, job] : jobs) {
    const absl::Status advanced = AdvanceJob(job);
    status.Update(advanced);
    if (!advanced.ok()) continue;
    const absl::MutexLock lock(mutex_);
    open_[id] = job;
    if (job.end_case() != v1::LiveGate::END_NOT_SET) open_.erase(id);
  }
  return status;
}

}  // namespace gpugate
