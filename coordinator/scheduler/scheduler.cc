#include "coordinator/scheduler/scheduler.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/results.h"
#include "common/suites.h"
#include "common/text.h"

namespace gpugate {
namespace {

absl::Status CompleteAndCheck(v1::RunSpec& spec) {
  if (spec.suite().empty()) spec.set_suite(kDefaultSuite);
  if (spec.stack().empty()) spec.set_stack(kDefaultStack);
  if (spec.trials() == 0) spec.set_trials(kDefaultTrials);
  if (spec.trials() < 1 || spec.trials() > kMostTrials) {
    return absl::InvalidArgumentError(absl::StrCat("a run has 1 to ", kMostTrials, " trials"));
  }
  return SuitePatterns(spec.suite()).status();
}

bool IsSound(const v1::Trial& trial, const std::string& node, const v1::RunSpec& spec) {
  return trial.node() == node && trial.number() >= 1 && trial.number() <= spec.trials() &&
         std::ranges::all_of(trial.measurements(), IsWellFormed);
}

}  // namespace

Scheduler::Scheduler(Store& store, Registry& registry, absl::Clock& clock,
                     absl::Duration node_timeout)
    : store_(store), registry_(registry), clock_(clock), node_timeout_(node_timeout) {}

absl::StatusOr<v1::Run> Scheduler::CreateRun(v1::RunSpec spec) {
  RETURN_IF_ERROR(CompleteAndCheck(spec));
  ASSIGN_OR_RETURN(const std::vector<v1::Node> selected, registry_.Select(spec.nodes()));
  std::vector<std::string> nodes;
  for (const v1::Node& node : selected) {
    // A node that was asked for is waited for: it may be rebooting into the new driver.
    if (node.online() || (!spec.nodes().empty() && node.has_last_seen_time()))
      nodes.push_back(node.name());
  }
  if (nodes.empty()) {
    return absl::FailedPreconditionError(
        spec.nodes().empty()
            ? "no node is online; start gpugate-agent on one"
            : absl::StrCat("no node matches \"", spec.nodes(), "\"; gpugate nodes lists them"));
  }
  ASSIGN_OR_RETURN(const int id, store_.CreateRun(spec, nodes, clock_.TimeNow()));
  LOG(INFO) << "run " << id << " is queued on " << Counted(nodes.size(), "node");
  for (const std::string& node : nodes) {
    const absl::MutexLock lock(mutex_);
    RETURN_IF_ERROR(Dispatch(node));
  }
  return store_.GetRun(id);
}

absl::StatusOr<v1::Run> Scheduler::CancelRun(int id) {
  if (id <= 0) return absl::InvalidArgumentError("name the run to cancel");
  // Held throughout, so that no assignment can follow its own cancellation.
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const v1::Run run, store_.GetRun(id));
  std::vector<std::string> nodes;
  for (const v1::Task& task : run.tasks()) nodes.push_back(task.node());
  RETURN_IF_ERROR(store_.SetTaskState(id, nodes, v1::RUN_STATE_CANCELLED));
  ASSIGN_OR_RETURN(const auto any_task, store_.GetTask(id, nodes.front()));
  for (const v1::Task& task : run.tasks()) {
    if (any_task && task.state() == v1::RUN_STATE_RUNNING) {
      SendCancellation(task.node(), any_task->run_key);
    }
  }
  return store_.GetRun(id);
}

void Scheduler::OnHello(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  ready_nodes_.erase(node);
}

absl::Status Scheduler::OnReady(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  ready_nodes_.insert(node);
  return Dispatch(node);
}

absl::Status Scheduler::OnRefusal(const std::string& node, const v1::Refusal& refusal) {
  return store_.SetTaskState(refusal.run(), {node}, v1::RUN_STATE_INCOMPLETE, refusal.reason());
}

absl::StatusOr<bool> Scheduler::OnTrial(const std::string& node, const v1::TrialReport& report) {
  const v1::Trial& trial = report.trial();
  v1::AttachResponse answer;
  v1::Receipt& receipt = *answer.mutable_receipt();
  receipt.set_run_key(report.run_key());
  receipt.set_trial(trial.number());

  ASSIGN_OR_RETURN(const auto task, store_.GetTask(trial.run(), node));
  bool is_news = false;
  bool wanted = false;
  if (!task || task->run_key != report.run_key()) {
    receipt.set_rejection("its run was never assigned to this node");
  } else if (!IsSound(trial, node, task->spec)) {
    receipt.set_rejection("it is malformed");
    // Asking again would only bring another like it.
    RETURN_IF_ERROR(store_.SetTaskState(trial.run(), {node}, v1::RUN_STATE_INCOMPLETE,
                                        "the agent sent a malformed trial"));
  } else {
    // Even for a run that has ended: the measurements are real.
    ASSIGN_OR_RETURN(const bool is_new, store_.AddTrial(trial, task->spec.trials()));
    is_news = is_new && !task->spec.recheck();
    wanted = task->state <= v1::RUN_STATE_DONE;
  }
  // The agent may have been away when its run ended.
  if (!wanted) SendCancellation(node, report.run_key());
  registry_.Send(node, std::move(answer));
  return is_news;
}

absl::Status Scheduler::GiveUpOnLostNodes() {
  ASSIGN_OR_RETURN(const auto queues, store_.UnfinishedTasks());
  for (const auto& [node, runs] : queues) {
    if (registry_.OfflineFor(node) <= node_timeout_) continue;
    for (const int run : runs) {
      RETURN_IF_ERROR(store_.SetTaskState(
          run, {node}, v1::RUN_STATE_INCOMPLETE,
          "its agent has been offline for over " + absl::FormatDuration(node_timeout_)));
    }
  }
  return absl::OkStatus();
}

absl::Status Scheduler::Dispatch(const std::string& node) {
  if (!ready_nodes_.contains(node) || registry_.OfflineFor(node) > absl::ZeroDuration()) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto queues, store_.UnfinishedTasks(node));
  if (queues.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto task, store_.GetTask(queues.at(node).front(), node));
  if (!task) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> suite, SuitePatterns(task->spec.suite()));
  RETURN_IF_ERROR(store_.SetTaskState(task->run, {node}, v1::RUN_STATE_RUNNING));

  v1::AttachResponse message;
  v1::Assignment& assignment = *message.mutable_assignment();
  assignment.set_run(task->run);
  assignment.set_run_key(task->run_key);
  assignment.set_stack(task->spec.stack());
  assignment.set_against(task->spec.against());
  assignment.mutable_suite()->Assign(suite.begin(), suite.end());
  *assignment.mutable_benchmarks() = task->spec.benchmarks();
  assignment.mutable_trials()->Assign(task->missing_trials.begin(), task->missing_trials.end());
  registry_.Send(node, std::move(message));
  ready_nodes_.erase(node);
  return absl::OkStatus();
}

void Scheduler::SendCancellation(const std::string& node, const std::string& run_key) {
  v1::AttachResponse message;
  message.mutable_cancellation()->set_run_key(run_key);
  registry_.Send(node, std::move(message));
}

}  // namespace gpugate
