#include "coordinator/runs/scheduler.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/run_settings.h"
#include "common/model/suites.h"
#include "coordinator/runs/groups.h"

namespace gpugate {
namespace {

constexpr absl::Duration kBusyRetry = absl::Seconds(5);
// A trial that takes its node down would otherwise do so for ever.
constexpr int kMostInterruptions = 10;
constexpr size_t kLongestReason = 1000;

// A run that gives way is made beside another, and soon loses its worth.
constexpr absl::Duration kBriefAbsence = absl::Seconds(30);

bool GivesWay(const Store::TaskRecord& task) { return task.by_schedule || task.spec.give_way(); }

absl::StatusOr<v1::Run> IfSameRequest(absl::StatusOr<v1::Run> run, v1::RunSpec spec) {
  if (!run.ok()) return run;
  if (spec.suite() == kLinksSuite) spec.set_trials(run->spec().trials());
  if (Digest(spec) == Digest(run->spec())) return run;
  return absl::AlreadyExistsError(
      absl::StrCat("that request id was used for run ", run->id(), ", whose spec is another"));
}

// Without the trials.
absl::StatusOr<v1::Assignment> AssignmentOf(const Store::TaskRecord& task) {
  ASSIGN_OR_RETURN(const std::vector<std::string> suite, SuitePatternsOf(task.spec));
  v1::Assignment assignment;
  assignment.set_run(task.run);
  assignment.set_run_key(task.run_key);
  assignment.set_stack(task.spec.stack());
  assignment.set_against(task.spec.against());
  assignment.mutable_suite()->Assign(suite.begin(), suite.end());
  *assignment.mutable_benchmarks() = task.spec.benchmarks();
  *assignment.mutable_settings() = task.spec.settings();
  assignment.set_gpus_per_node(task.spec.gpus_per_node());
  *assignment.mutable_iterations() = task.spec.iterations();
  assignment.set_give_way(GivesWay(task));
  return assignment;
}

absl::Status CheckCounts(const v1::RunSpec& spec) {
  const v1::Iterations& iterations = spec.iterations();
  for (const int count :
       {iterations.timed(), iterations.warm_up(), iterations.verified(), spec.gpus_per_node()}) {
    if (count < 0) return absl::InvalidArgumentError("a count of iterations or GPUs is negative");
    RETURN_IF_ERROR(CheckLimit(count, kMostIterations, "iterations"));
  }
  if (const int soak = iterations.soak_seconds();
      soak != 0 && (soak < kShortestSoakSeconds || soak > kLongestSoakSeconds)) {
    return absl::InvalidArgumentError(absl::StrCat("a trial of a soak lasts ", kShortestSoakSeconds,
                                                   " to ", kLongestSoakSeconds, " seconds"));
  }
  if (spec.trials() < 1 || spec.trials() > kMostTrials) {
    return absl::InvalidArgumentError(absl::StrCat("a run has 1 to ", kMostTrials, " trials"));
  }
  RETURN_IF_ERROR(CheckLimit(spec.ByteSizeLong(), kLargestSpec, "bytes in a run's request"));
  return CheckLimit(spec.benchmarks_size() + spec.suite_patterns_size(), kMostPatterns,
                    "benchmark patterns");
}

int RoundsOfLinks(const v1::RunSpec& spec, const std::vector<v1::Task>& tasks) {
  if (!spec.exhaustive()) return kMostSearchRounds;
  std::map<int, size_t> sizes;
  size_t largest = 0;
  for (const v1::Task& task : tasks) {
    if (task.group() != 0) largest = std::max(largest, ++sizes[task.group()]);
  }
  return ExhaustiveRounds(largest);
}

}  // namespace

absl::Status CompleteAndCheck(v1::RunSpec& spec) {
  if (spec.suite().empty()) spec.set_suite(kDefaultSuite);
  if (spec.stack().empty()) spec.set_stack(kDefaultStack);
  if (spec.trials() == 0) spec.set_trials(kDefaultTrials);
  RETURN_IF_ERROR(CheckCounts(spec));
  if (spec.recheck_of() != 0 && !spec.recheck() && !spec.control()) {
    return absl::InvalidArgumentError("recheck_of goes with recheck or control");
  }
  if (spec.against() == spec.stack())
    return absl::InvalidArgumentError("--against needs a stack other than --stack");
  for (const auto& [name, value] : spec.settings()) RETURN_IF_ERROR(CheckRunSetting(name, value));
  RETURN_IF_ERROR(CheckGrouping(spec));
  return SuitePatternsOf(spec).status();
}

Scheduler::Scheduler(Store& store, Registry& registry, Options options)
    : store_(store), registry_(registry), options_(std::move(options)) {}

absl::StatusOr<v1::Run> Scheduler::CreateRun(v1::RunSpec spec, const Actor& actor,
                                             const std::string& request_id) {
  RETURN_IF_ERROR(CompleteAndCheck(spec));
  RETURN_IF_ERROR(CheckLimit(request_id.size(), kLongestReason, "bytes in a request id"));
  ASSIGN_OR_RETURN(const int earlier, store_.RunOfRequest(request_id));
  if (earlier != 0) return IfSameRequest(store_.GetRun(earlier), spec);
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, registry_.Select(spec.nodes()));
  std::erase_if(nodes, [&](const v1::Node& node) {
    // A node that was asked for is waited for: it may be rebooting into the new driver.
    if (!spec.nodes().empty()) return !node.has_last_seen_time();
    return !node.online() || (SpansNodes(spec) && node.inventory().gpus().empty());
  });
  if (nodes.empty()) {
    // An agent is dropped when what it sends cannot be stored.
    if (const absl::Status failure = store_.RecentCommitFailure(); !failure.ok()) {
      return absl::Status(failure.code(), absl::StrCat("the coordinator cannot store what its "
                                                       "agents send: ",
                                                       failure.message()));
    }
    return absl::FailedPreconditionError(
        spec.nodes().empty()
            ? absl::StrCat("no node ", SpansNodes(spec) ? "with a GPU " : "",
                           "is online; start gpugate-agent on one")
            : absl::StrCat("no node matches \"", spec.nodes(), "\"; gpugate nodes lists them"));
  }
  ASSIGN_OR_RETURN(const std::vector<v1::Task> tasks, FormTasks(spec, nodes));
  if (spec.suite() == kLinksSuite) spec.set_trials(RoundsOfLinks(spec, tasks));
  ASSIGN_OR_RETURN(const int id, store_.CreateRun(spec, tasks, actor, request_id));
  LOG(INFO) << "run " << id << " is queued on " << Counted(nodes.size(), "node");
  ASSIGN_OR_RETURN(v1::Run run, store_.GetRun(id));

  std::vector<std::string> names(tasks.size());
  std::ranges::transform(tasks, names.begin(), &v1::Task::node);
  const absl::MutexLock lock(mutex_);
  // The run is stored, so the next tick tries again.
  Dispatch(names).IgnoreError();
  return run;
}

absl::StatusOr<v1::Run> Scheduler::CancelRun(int id, const Actor& actor) {
  if (id <= 0) return absl::InvalidArgumentError("name the run to cancel");
  // Held throughout, so that no assignment can follow its own cancellation.
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const v1::Run run, store_.GetRun(id));
  ASSIGN_OR_RETURN(const auto any_task, store_.GetTask(id, run.tasks(0).node()));
  RETURN_IF_ERROR(store_.CancelRun(id, actor));
  std::erase_if(groups_, [id](const auto& group) { return group.first.first == id; });
  for (const v1::Task& task : run.tasks()) {
    if (any_task && task.state() == v1::RUN_STATE_RUNNING)
      SendCancellation(task.node(), any_task->run_key);
  }
  return store_.GetRun(id);
}

bool Scheduler::IsIdle(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  const auto agent = agents_.find(node);
  return agent != agents_.end() && agent->second.ready && !agent->second.has_work;
}

void Scheduler::OnInterrupted(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  Agent& agent = agents_[node];
  if (std::exchange(agent.assigned, false)) ++agent.interruptions;
  agent.ready = false;
  agent.next_try = absl::InfinitePast();
  if (RankGroup* group = GroupOf(agent)) group->Withdraw(node);
}

absl::Status Scheduler::OnReady(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  agents_[node].ready = true;
  agents_[node].assigned = false;
  return Dispatch({node});
}

absl::Status Scheduler::OnRefusal(const std::string& node, const v1::Refusal& refusal) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const auto task, store_.GetTask(refusal.run(), node));
  if (!task || task->run_key != refusal.run_key() || task->state >= v1::RUN_STATE_DONE) {
    return absl::OkStatus();
  }
  const std::string reason =
      Printable(std::string_view(refusal.reason()).substr(0, kLongestReason));
  return refusal.busy() ? OnBusy(*task, node, reason) : EndTask(*task, node, reason);
}

absl::Status Scheduler::OnBusy(const Store::TaskRecord& task, const std::string& node,
                               const std::string& reason) {
  registry_.SetBusy(node, reason);
  if (GivesWay(task)) return EndTask(task, node, reason, /*gives_way=*/true);
  Agent& agent = agents_[node];
  const absl::Time now = options_.clocks.steady();
  agent.busy_since = agent.busy_since.value_or(now);
  agent.next_try = now + kBusyRetry;
  if (now - *agent.busy_since >= options_.node_timeout) return EndTask(task, node, reason);
  if (RankGroup* group = GroupOf(agent)) group->Withdraw(node);
  return store_.SetTaskState(task.run, {node}, v1::RUN_STATE_QUEUED, reason);
}

absl::Status Scheduler::OnGroupReady(const std::string& node, const v1::GroupReady& ready) {
  const absl::MutexLock lock(mutex_);
  const Agent& agent = agents_[node];
  return Step({agent.run, agent.group},
              [&](RankGroup& group) { return group.OnGroupReady(node, ready); });
}

absl::Status Scheduler::OnGroupReport(const std::string& node, const v1::GroupReport& report) {
  const absl::MutexLock lock(mutex_);
  const Agent& agent = agents_[node];
  return Step({agent.run, agent.group},
              [&](RankGroup& group) { return group.OnGroupReport(node, report); });
}

absl::StatusOr<bool> Scheduler::OnTrial(const std::string& node, const v1::TrialReport& report) {
  ASSIGN_OR_RETURN(const Store::Ingested ingested, store_.AddTrial(node, report, Now()));
  if (ingested.is_new) {
    const absl::MutexLock lock(mutex_);
    OnProgress(node);
  }
  // The agent may have been away when its run ended.
  if (!ingested.more_wanted) SendCancellation(node, report.run_key());
  v1::AttachResponse answer;
  v1::Receipt& receipt = *answer.mutable_receipt();
  receipt.set_run_key(report.run_key());
  receipt.set_trial(report.trial().number());
  receipt.set_rejection(ingested.rejection);
  Send(node, std::move(answer));
  return ingested.is_new;
}

absl::Status Scheduler::Tick() {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Store::Queues queues, store_.UnfinishedTasks());
  std::vector<std::string> ready;
  for (auto& [node, agent] : agents_) {
    agent.has_work = queues.contains(node);
    const RankGroup* group = GroupOf(agent);
    if (agent.ready && agent.has_work && (group == nullptr || !group->IsWaiting(node)))
      ready.push_back(node);
  }
  for (const auto& [node, runs] : queues) {
    const absl::Duration offline = registry_.OfflineFor(node);
    if (offline <= std::min(options_.node_timeout, kBriefAbsence)) continue;
    for (const int run : runs) {
      ASSIGN_OR_RETURN(const auto task, store_.GetTask(run, node));
      if (!task || task->state >= v1::RUN_STATE_DONE) continue;
      if (task->spec.give_way()) {
        RETURN_IF_ERROR(EndTask(*task, node, "its agent is offline", /*gives_way=*/true));
      } else if (offline > options_.node_timeout) {
        RETURN_IF_ERROR(EndTask(
            *task, node,
            "its agent has been offline for over " + absl::FormatDuration(options_.node_timeout)));
      }
    }
  }
  return Dispatch(ready);
}

absl::Status Scheduler::Dispatch(const std::vector<std::string>& nodes) {
  // By run, so that a whole fleet starts with one commit.
  std::map<int, std::vector<std::string>> starting;
  std::map<std::string, v1::Assignment> assignments;
  for (const std::string& node : nodes) {
    ASSIGN_OR_RETURN(const std::optional<Store::TaskRecord> task, Consider(node));
    if (!task) continue;
    ASSIGN_OR_RETURN(v1::Assignment assignment, AssignmentOf(*task));
    ASSIGN_OR_RETURN(const std::vector<int> missing, store_.MissingTrials(*task, node));
    assignment.mutable_trials()->Assign(missing.begin(), missing.end());
    assignments[node] = std::move(assignment);
    if (task->state == v1::RUN_STATE_QUEUED) starting[task->run].push_back(node);
  }
  for (const auto& [run, starters] : starting) {
    RETURN_IF_ERROR(store_.SetTaskState(run, starters, v1::RUN_STATE_RUNNING));
  }
  for (auto& [node, assignment] : assignments) Assign(node, std::move(assignment));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Store::TaskRecord>> Scheduler::Consider(const std::string& node) {
  Agent& agent = agents_[node];
  if (!agent.ready) return std::nullopt;
  ASSIGN_OR_RETURN(std::optional<Store::TaskRecord> task, store_.NextTask(node));
  agent.has_work = task.has_value();
  if (!task) return std::nullopt;
  if (task->run != agent.run)
    agent = {.ready = true, .has_work = true, .run = task->run, .group = task->group};
  if (options_.clocks.steady() < agent.next_try) return std::nullopt;
  if (agent.interruptions >= kMostInterruptions) {
    RETURN_IF_ERROR(EndTask(
        *task, node,
        absl::StrCat("it went away ", agent.interruptions, " times without finishing a trial")));
    return std::nullopt;
  }
  if (task->group == 0) return task;
  RETURN_IF_ERROR(WithGroup(*task, [&](RankGroup& group) { return group.Offer(node); }));
  return std::nullopt;
}

absl::Status Scheduler::EndTask(const Store::TaskRecord& task, const std::string& node,
                                const std::string& reason, bool gives_way) {
  const auto end = [&](const std::vector<std::string>& nodes, const std::string& why) {
    return gives_way ? store_.WithdrawTasks(task.run, nodes, why)
                     : store_.SetTaskState(task.run, nodes, v1::RUN_STATE_INCOMPLETE, why);
  };
  if (task.group == 0) return end({node}, reason);
  return WithGroup(task, [&](RankGroup& group) -> absl::Status {
    std::vector<std::string> nodes = group.Dismiss(node);
    nodes.push_back(node);
    RETURN_IF_ERROR(end(nodes, nodes.size() == 1 ? reason : absl::StrCat(node, ": ", reason)));
    return group.Advance();
  });
}

RankGroup* Scheduler::GroupOf(const Agent& agent) {
  const auto group = groups_.find({agent.run, agent.group});
  return group == groups_.end() ? nullptr : group->second.get();
}

absl::Status Scheduler::WithGroup(const Store::TaskRecord& task,
                                  absl::FunctionRef<absl::Status(RankGroup&)> step) {
  const GroupKey key = {task.run, task.group};
  if (!groups_.contains(key)) {
    ASSIGN_OR_RETURN(v1::Assignment assignment, AssignmentOf(task));
    ASSIGN_OR_RETURN(auto group, RankGroup::Load(store_, *this, task, std::move(assignment)));
    groups_[key] = std::move(group);
  }
  return Step(key, step);
}

absl::Status Scheduler::Step(GroupKey key, absl::FunctionRef<absl::Status(RankGroup&)> step) {
  const auto group = groups_.find(key);
  if (group == groups_.end()) return absl::OkStatus();
  absl::Status status = step(*group->second);
  if (!status.ok() || group->second->finished()) groups_.erase(group);
  return status;
}

void Scheduler::Assign(const std::string& node, v1::Assignment assignment) {
  Agent& agent = agents_[node];
  agent.ready = false;
  agent.assigned = true;
  v1::AttachResponse message;
  *message.mutable_assignment() = std::move(assignment);
  Send(node, std::move(message));
}

void Scheduler::Send(const std::string& node, v1::AttachResponse message) {
  registry_.Send(node, std::move(message));
}

void Scheduler::OnProgress(const std::string& node) {
  Agent& agent = agents_[node];
  agent.interruptions = 0;
  agent.busy_since.reset();
  registry_.SetBusy(node, "");
  options_.on_results(node);
}

absl::Time Scheduler::Now() const { return options_.clocks.wall(); }

void Scheduler::SendCancellation(const std::string& node, const std::string& run_key) {
  v1::AttachResponse message;
  message.mutable_cancellation()->set_run_key(run_key);
  Send(node, std::move(message));
}

}  // namespace gpugate
