#include "coordinator/schedules/scheduled_gate.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "coordinator/verdicts/evidence_loader.h"

namespace gpugate {

using Rechecks = std::vector<v1::RunSpec>;

ScheduledGate::ScheduledGate(Store& store, const Registry& registry, v1::Policy policy)
    : store_(store), registry_(registry), policy_(std::move(policy)) {}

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
  const std::string suite = SuiteKey(task->spec);
  // Each stack has baselines under its own name, and "default" is both.
  v1::AcceptBaselineRequest accept;
  accept.set_run(task->run);
  accept.set_name(task->spec.stack());
  accept.set_only_if_absent(true);

  ASSIGN_OR_RETURN(const std::vector<v1::Baseline> baselines, store_.ListBaselines(node));
  const bool is_new = std::ranges::none_of(baselines, [&](const v1::Baseline& baseline) {
    return baseline.name() == accept.name() && baseline.suite() == suite;
  });
  bool must_pass = true;
  if (is_new) {
    ASSIGN_OR_RETURN(must_pass, ModelHasAcceptedBaseline(node, accept.name(), suite));
  }
  if (!must_pass) {
    ASSIGN_OR_RETURN(const auto accepted, store_.AcceptBaseline(accept, actor, node));
    // Otherwise the run was incomplete or had failures, which a verdict will say.
    if (!accepted.empty()) return Rechecks();
  }

  v1::GateRequest request;
  request.set_baseline("baseline=" + accept.name());
  request.set_candidate(absl::StrCat("run=", task->run));
  request.set_nodes(node);
  request.mutable_rechecks()->Assign(runs.begin() + 1, runs.end());
  request.set_allow_no_gpu(true);
  *request.mutable_policy() = policy_;
  ASSIGN_OR_RETURN(const GateResult result,
                   RunGate(request, store_, registry_, {.now = now, .admitting = is_new}));
  const auto& rechecks = result.response.rechecks();
  if (may_recheck && !rechecks.empty()) return Rechecks(rechecks.begin(), rechecks.end());

  const v1::Verdict& verdict = result.response.verdict();
  if (is_new && verdict.outcome() == v1::OUTCOME_PASS) {
    RETURN_IF_ERROR(store_.AcceptBaseline(accept, actor, node).status());
  }
  ASSIGN_OR_RETURN(const int id, store_.AddVerdict(request, verdict, {node}, actor,
                                                   {.schedule = schedule.name(),
                                                    .suite = suite,
                                                    .routine = !schedule.on_change()}));
  LOG(INFO) << node << ": " << EnumWord(v1::Outcome_Name(verdict.outcome()), "OUTCOME_")
            << " under the schedule " << schedule.name() << "; see gpugate verdict " << id;
  return Rechecks();
}

absl::StatusOr<bool> ScheduledGate::ModelHasAcceptedBaseline(const std::string& node,
                                                             const std::string& name,
                                                             const std::string& suite) {
  const v1::Node own = registry_.Find(node).value_or(v1::Node());
  ASSIGN_OR_RETURN(const std::vector<std::string> others,
                   store_.NodesWithAcceptedBaseline(name, suite));
  return std::ranges::any_of(others, [&](const std::string& other) {
    const v1::Node peer = registry_.Find(other).value_or(v1::Node());
    const auto& gpus = own.inventory().gpus();
    return std::ranges::find_first_of(gpus, peer.inventory().gpus(), {}, &v1::Gpu::model,
                                      &v1::Gpu::model) != gpus.end();
  });
}

}  // namespace gpugate
