// The part of RolloutManager that keeps leases and takes steps.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/rollouts/actions.h"
#include "coordinator/rollouts/rollout_manager.h"
#include "coordinator/verdicts/sick_nodes.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

// After the back end could not be reached.
constexpr absl::Duration kRetryPause = absl::Seconds(2);

// The longer a wait has lasted, the less often it is worth looking.
absl::Duration PauseAfter(absl::Duration unchanged) {
  return std::min(unchanged / 10, absl::Seconds(15));
}

}  // namespace

Actor RolloutManager::ActorOf(const v1::Rollout& rollout) const {
  return {.name = absl::StrCat("rollout:", rollout.id()), .time = options_.clocks.wall()};
}

absl::StatusOr<v1::ActOnRolloutResponse> RolloutManager::ActOnRollout(
    const v1::ActOnRolloutRequest& request, const std::string& /*who*/) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(Job * job, Find(request.id()));
  RETURN_IF_ERROR(Hear(request, *job));
  v1::ActOnRolloutResponse response;
  *response.mutable_rollout() = job->rollout;
  response.mutable_rollout()->set_waiting_for(job->waiting_for);
  if (job->offer && request.holder() == job->rollout.driven_by())
    *response.mutable_offer() = *job->offer;
  return response;
}

absl::Status RolloutManager::Hear(const v1::ActOnRolloutRequest& request, Job& job) {
  const v1::Rollout& rollout = job.rollout;
  const bool holds_lease = rollout.has_lease() && request.holder() == rollout.driven_by();
  if (holds_lease) job.holder_heard = options_.clocks.steady();
  if (holds_lease && rollout.lease().lapsed()) {
    v1::Rollout restored = rollout;
    RestoreLease(restored);
    RETURN_IF_ERROR(Save(std::move(restored)).status());
  }
  if (rollout.has_action()) {
    const v1::RolloutAction& action = rollout.action();
    const bool is_own = request.holder() == action.holder();
    if (is_own || request.seen_acting() == action.id()) job.action_heard = options_.clocks.steady();
    if (is_own && request.result().id() == action.id()) return TakeResult(request.result(), job);
    return request.seen_ended() == action.id() ? AbandonAction(job) : absl::OkStatus();
  }
  if (!holds_lease || !job.offer) return absl::OkStatus();
  if (IsQuestion(*job.offer)) {
    return request.result().id() == job.offer->id() ? TakeResult(request.result(), job)
                                                    : absl::OkStatus();
  }
  if (request.begin() != job.offer->id()) return absl::OkStatus();
  v1::Rollout acting = rollout;
  BeginAction(acting, *job.offer, options_.clocks.wall());
  return Save(std::move(acting)).status();
}

absl::Status RolloutManager::TakeResult(const v1::RolloutActionResult& result, Job& job) {
  v1::Rollout rollout = job.rollout;
  if (rollout.has_action()) {
    EndAction(rollout, result, options_.clocks.wall());
    RETURN_IF_ERROR(Save(std::move(rollout)).status());
  } else if (!result.again() && !result.error().empty()) {
    RecordError(rollout, result.error());
    RETURN_IF_ERROR(Save(std::move(rollout)).status());
  } else {
    job.offer.reset();
    if (!result.again()) job.answer = result;
  }
  job.next_step = absl::InfinitePast();
  if (result.again() && !result.error().empty()) {
    job.next_step = options_.clocks.steady() + kRetryPause;
    job.waiting_for = Printable("the back end, which will be tried again: " + result.error());
  }
  return absl::OkStatus();
}

absl::Status RolloutManager::AbandonAction(Job& job) {
  const std::string id = job.rollout.action().id();
  v1::RolloutActionResult unknown;
  unknown.set_again(true);
  RETURN_IF_ERROR(TakeResult(unknown, job));
  ActionLock::Remove(options_.state_dir, id);
  return absl::OkStatus();
}

absl::Status RolloutManager::CheckSilence(Job& job) {
  const v1::Rollout& rollout = job.rollout;
  const absl::Time now = options_.clocks.steady();
  if (rollout.has_action() && rollout.action().holder() != own_actors_.holder()) {
    // The lock is here if the coordinator began the action before it was restarted.
    const ActionLock::State lock = ActionLock::Probe(options_.state_dir, rollout.action().id());
    const bool out_of_time = now - job.action_heard > kLeaseTime &&
                             options_.clocks.wall() > FromTimestamp(rollout.action().deadline());
    if (lock == ActionLock::State::kFree || (lock == ActionLock::State::kUnknown && out_of_time)) {
      RETURN_IF_ERROR(AbandonAction(job));
    }
  }
  if (!rollout.has_lease() || rollout.lease().by_coordinator() || rollout.lease().lapsed() ||
      now - job.holder_heard <= kLeaseTime) {
    return absl::OkStatus();
  }
  v1::Rollout lapsed = rollout;
  LapseLease(lapsed);
  return Save(std::move(lapsed)).status();
}

absl::StatusOr<Observations> RolloutManager::Observe(const v1::Rollout& rollout) {
  Observations seen = {.now = options_.clocks.wall(), .start_time = start_time_};
  for (const int id : RunsToObserve(rollout)) {
    absl::StatusOr<v1::Run> run = store_.GetRun(id);
    if (absl::IsNotFound(run.status())) continue;
    ASSIGN_OR_RETURN(seen.runs[id], std::move(run));
  }
  ASSIGN_OR_RETURN(const Store::Queues queues, store_.UnfinishedTasks());
  for (const auto& [node, runs] : queues) seen.measuring.insert(node);
  ASSIGN_OR_RETURN(seen.fleet, ReadFleet());
  return seen;
}

absl::StatusOr<Orders> RolloutManager::Decide(Job& copy) {
  const v1::Rollout before = copy.rollout;
  ASSIGN_OR_RETURN(Observations seen, Observe(before));
  seen.answer = copy.answer;
  Orders orders = Step(copy.rollout, seen);
  if (orders.gate) {
    ASSIGN_OR_RETURN(const std::optional<v1::GateResponse> response,
                     gates_.Advance(*orders.gate, ActorOf(before), copy.rechecks));
    if (!response) return Orders{.waiting_for = "undecided benchmarks to be measured again"};
    ASSIGN_OR_RETURN(seen, Observe(before));
    seen.verdict = response->verdict();
  } else if (!orders.examine.empty()) {
    const v1::RolloutBatch& batch = before.batch();
    ASSIGN_OR_RETURN(seen.sick, FindSickNodes(orders.examine, batch.run(), batch.control_run(),
                                              before.spec().policy(), store_));
  } else {
    return orders;
  }
  copy.rollout = before;
  return Step(copy.rollout, seen);
}

absl::Status RolloutManager::Commit(Job& copy, Orders orders, Job& job) {
  v1::Rollout& rollout = copy.rollout;
  const auto start = [&](const v1::RunSpec& spec) {
    return scheduler_.CreateRun(spec, ActorOf(rollout),
                                absl::StrCat("rollout ", rollout.id(), "/", rollout.steps(), "/",
                                             rollout.batch().step(), "/", Digest(spec)));
  };
  if (orders.cancel_run != 0) {
    RETURN_IF_ERROR(scheduler_.CancelRun(orders.cancel_run, ActorOf(rollout)).status());
  }
  if (orders.run) {
    ASSIGN_OR_RETURN(const v1::Run run, start(*orders.run));
    rollout.mutable_batch()->set_run(run.id());
  }
  if (orders.control_run) {
    ASSIGN_OR_RETURN(const v1::Run run, start(*orders.control_run));
    rollout.mutable_batch()->set_control_run(run.id());
  }
  if (!google::protobuf::util::MessageDifferencer::Equals(rollout, job.rollout)) {
    return Save(std::move(rollout)).status();
  }
  job.answer.reset();
  job.rechecks = std::move(copy.rechecks);
  job.offer = std::move(orders.action);
  if (job.offer) job.offer->set_id(RandomId());
  // A question that is asked over and over is part of the wait that its last answer began.
  if (!job.offer) job.waiting_for = Printable(orders.waiting_for);
  const absl::Time now = options_.clocks.steady();
  job.next_step = now + PauseAfter(now - job.changed);
  return absl::OkStatus();
}

absl::StatusOr<bool> RolloutManager::StepIfDue(int id) {
  Job copy;
  {
    const absl::MutexLock lock(mutex_);
    Job& job = jobs_.at(id);
    RETURN_IF_ERROR(CheckSilence(job));
    if (!job.rollout.has_lease() || job.offer || options_.clocks.steady() < job.next_step)
      return false;
    copy = job;
  }
  absl::StatusOr<Orders> orders = Decide(copy);
  const absl::MutexLock lock(mutex_);
  Job& job = jobs_.at(id);
  if (job.revision != copy.revision) return true;
  const absl::Status status = orders.ok() ? Commit(copy, *std::move(orders), job) : orders.status();
  if (!status.ok()) {
    v1::Rollout stopped = job.rollout;
    RecordError(stopped, std::string(status.message()));
    job.next_step = options_.clocks.steady() + kRetryPause;
    RETURN_IF_ERROR(Save(std::move(stopped)).status());
  }
  return job.revision != copy.revision;
}

absl::Status RolloutManager::Tick() {
  // So that one rollout cannot keep the others waiting.
  constexpr int kMostStepsAtOnce = 20;
  std::vector<int> due;
  std::vector<int> own;
  {
    const absl::MutexLock lock(mutex_);
    for (const auto& [id, job] : jobs_) {
      if (job.rollout.has_lease() || job.rollout.has_action()) due.push_back(id);
      if (job.rollout.lease().by_coordinator()) own.push_back(id);
    }
  }
  own_actors_.Start(own);
  absl::Status status;
  for (const int id : due) {
    absl::StatusOr<bool> changed = true;
    for (int steps = 0; changed.value_or(false) && steps < kMostStepsAtOnce; ++steps) {
      changed = StepIfDue(id);
    }
    status.Update(changed.status());
  }
  return status;
}

}  // namespace gpugate
