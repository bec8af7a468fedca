#include "coordinator/schedules/scheduled_gate.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace gpugate {

using Rechecks = std::vector<int>;

ScheduledGate::ScheduledGate(Store& store, LiveGates& gates, std::function<v1::Policy()> policy)
    : store_(store), gates_(gates), policy_(std::move(policy)) {}

absl::StatusOr<Rechecks> ScheduledGate::Judge(const v1::Schedule& schedule, const std::string& node,
                                              const std::vector<int>& runs, bool may_recheck,
                                              absl::Time now) {
  ASSIGN_OR_RETURN(const auto task, store_.GetTask(runs.front(), node));
  if (!task) return Rechecks();
  if (task->group != 0) {
    // A group is judged as its first node, which has its trials.
    ASSIGN_OR_RETURN(const std::vector<v1::Task> group,
                     store_.TasksOfGroup(task->run, task->group));
    if (group.front().node() != node) return Rechecks();
  }
  const Actor actor = {.name = "schedule:" + schedule.name(), .time = now, .is_schedule = true};
  v1::GateRequest request;
  // A stack's baseline has the stack's name. So the default stack uses the baseline "default".
  request.set_baseline("baseline=" + task->spec.stack());
  request.set_candidate(absl::StrCat("run=", task->run));
  request.set_nodes(node);
  request.mutable_rechecks()->Assign(runs.begin() + 1, runs.end());
  request.set_allow_no_gpu(true);
  request.set_record_first_baseline(true);
  *request.mutable_policy() = policy_();
  const Store::VerdictOrigin origin = {
      .schedule = schedule.name(), .suite = SuiteKey(task->spec), .routine = !schedule.on_change()};
  Rechecks rechecks;
  std::optional<v1::GateResponse> response;
  if (may_recheck) {
    ASSIGN_OR_RETURN(response, gates_.Advance(request, actor, rechecks, origin));
  } else {
    ASSIGN_OR_RETURN(response, gates_.JudgeNow(request, actor, origin));
  }
  if (!response || !response->has_verdict()) return rechecks;
  const v1::Verdict& verdict = response->verdict();
  LOG(INFO) << node << ": " << EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")
            << " under the schedule " << schedule.name() << "; see gpugate verdict "
            << verdict.id();
  return Rechecks();
}

}  // namespace gpugate
