#include "coordinator/schedules/schedule_manager.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/steady_time.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/suites.h"
#include "coordinator/runs/groups.h"
#include "gate/statistics.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

constexpr absl::Duration kRetryDelay = absl::Minutes(10);
// So that judging a whole fleet does not keep the schedules' own RPCs waiting.
constexpr absl::Duration kJudgingSlice = absl::Seconds(1);

absl::Duration IntervalOf(const v1::Schedule& schedule) {
  return absl::Seconds(schedule.every().seconds());
}

int CountOpen(const Store::ScheduledRuns& scheduled_runs) {
  return static_cast<int>(
      std::ranges::count_if(scheduled_runs, [](const auto& entry) { return entry.second.open; }));
}

absl::Status CheckTiming(const v1::Schedule& schedule) {
  absl::TimeZone zone;
  // Paths are refused, because Abseil would read any file that the caller named.
  if (const std::string& name = schedule.time_zone();
      !name.empty() && (name.starts_with('/') || name.find_first_of(".:") != std::string::npos ||
                        !absl::LoadTimeZone(name, &zone))) {
    return absl::InvalidArgumentError(absl::StrCat("the coordinator knows no time zone \"", name,
                                                   "\"; write, say, Europe/Paris"));
  }
  if (schedule.has_cron()) return Cron::Parse(schedule.cron()).status();
  if (!schedule.time_zone().empty())
    return absl::InvalidArgumentError("a time zone goes with cron only");
  if (schedule.on_change() || schedule.every().seconds() >= 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a schedule needs a cron expression, an interval of at least 1s, or on-change");
}

}  // namespace

absl::Status CompleteAndCheck(v1::Schedule& schedule) {
  v1::RunSpec& spec = *schedule.mutable_spec();
  RETURN_IF_ERROR(CheckName("schedule", schedule.name()));
  RETURN_IF_ERROR(CheckTiming(schedule));
  RETURN_IF_ERROR(CompleteAndCheck(spec));
  RETURN_IF_ERROR(CheckName("stack", spec.stack()));
  RETURN_IF_ERROR(NodeSelector::Parse(spec.nodes()).status());
  if (spec.recheck() || spec.control() || !spec.against().empty()) {
    return absl::InvalidArgumentError("a schedule measures one stack, and plans its own rechecks");
  }
  if (spec.suite() != kLinksSuite && std::cmp_less(spec.trials(), kFewestTrials)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a verdict needs at least ", kFewestTrials, " trials"));
  }
  if (schedule.max_nodes() < 0 || (SpansNodes(spec) && schedule.max_nodes() == 1)) {
    return absl::InvalidArgumentError("the cap on nodes is too low for anything to run");
  }
  return absl::OkStatus();
}

ScheduleManager::ScheduleManager(Store& store, Registry& registry, Scheduler& scheduler,
                                 Clocks clocks, Judge judge)
    : store_(store),
      registry_(registry),
      scheduler_(scheduler),
      clocks_(std::move(clocks)),
      judge_(std::move(judge)) {}

absl::StatusOr<ScheduleManager::Entry> ScheduleManager::Compile(v1::Schedule schedule) {
  Entry entry = {.schedule = std::move(schedule)};
  ASSIGN_OR_RETURN(entry.nodes, NodeSelector::Parse(entry.schedule.spec().nodes()));
  if (entry.schedule.has_cron()) {
    ASSIGN_OR_RETURN(entry.cron, Cron::Parse(entry.schedule.cron()));
  }
  // If this machine no longer knows the time zone, UTC is used.
  if (!entry.schedule.time_zone().empty())
    absl::LoadTimeZone(entry.schedule.time_zone(), &entry.zone);
  return entry;
}

absl::Status ScheduleManager::Load(const std::vector<v1::Schedule>& from_file) {
  const Actor file = {.name = "config file", .time = clocks_.wall()};
  ASSIGN_OR_RETURN(const std::vector<v1::Schedule> stored, store_.ListSchedules());
  const absl::MutexLock lock(mutex_);
  for (const v1::Schedule& schedule : stored) {
    if (schedule.from_file() &&
        std::ranges::count(from_file, schedule.name(), &v1::Schedule::name) == 0) {
      RETURN_IF_ERROR(store_.RemoveSchedule(schedule.name(), file));
      continue;
    }
    ASSIGN_OR_RETURN(Entry entry, Compile(schedule));
    ASSIGN_OR_RETURN(entry.scheduled_runs, store_.ListScheduledRuns(schedule.name()));
    entries_[schedule.name()] = std::move(entry);
  }
  for (v1::Schedule schedule : from_file) {
    RETURN_IF_ERROR(CompleteAndCheck(schedule));
    schedule.set_from_file(true);
    *schedule.mutable_create_time() = ToTimestamp(file.time);
    if (const auto old = entries_.find(schedule.name()); old != entries_.end()) {
      schedule.set_paused(old->second.schedule.paused());
      *schedule.mutable_create_time() = old->second.schedule.create_time();
      if (google::protobuf::util::MessageDifferencer::Equals(schedule, old->second.schedule))
        continue;
    }
    RETURN_IF_ERROR(Put(std::move(schedule), file, "add schedule"));
  }
  return absl::OkStatus();
}

absl::Status ScheduleManager::Put(v1::Schedule schedule, const Actor& actor,
                                  std::string_view action) {
  ASSIGN_OR_RETURN(Entry entry, Compile(std::move(schedule)));
  RETURN_IF_ERROR(store_.PutSchedule(entry.schedule, actor, action));
  Entry& place = entries_[entry.schedule.name()];
  entry.scheduled_runs = std::move(place.scheduled_runs);
  place = std::move(entry);
  return absl::OkStatus();
}

absl::StatusOr<ScheduleManager::Entry*> ScheduleManager::Find(const std::string& name) {
  if (const auto entry = entries_.find(name); entry != entries_.end()) return &entry->second;
  return absl::NotFoundError(
      absl::StrCat("there is no schedule \"", name, "\"; gpugate schedule list shows them"));
}

absl::StatusOr<v1::Schedule> ScheduleManager::Add(v1::Schedule schedule, const Actor& actor) {
  RETURN_IF_ERROR(CompleteAndCheck(schedule));
  RETURN_IF_ERROR(registry_.Select(schedule.spec().nodes(), "", 1).status());
  schedule.set_from_file(false);
  *schedule.mutable_create_time() = ToTimestamp(actor.time);
  const std::string name = schedule.name();
  const absl::MutexLock lock(mutex_);
  if (entries_.contains(name)) {
    return absl::AlreadyExistsError("there is a schedule \"" + name +
                                    "\" already; remove it first");
  }
  RETURN_IF_ERROR(CheckLimit(entries_.size() + 1, kMostSchedules, "schedules"));
  RETURN_IF_ERROR(Put(std::move(schedule), actor, "add schedule"));
  return Describe(entries_.at(name));
}

absl::StatusOr<v1::Schedule> ScheduleManager::Pause(const std::string& name, bool paused,
                                                    const Actor& actor) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Entry* entry, Find(name));
  v1::Schedule schedule = entry->schedule;
  // A firing that was missed during the pause is skipped, so that a nightly run does not start in
  // the afternoon.
  if (schedule.paused() && !paused && schedule.has_cron())
    *schedule.mutable_create_time() = ToTimestamp(actor.time);
  schedule.set_paused(paused);
  RETURN_IF_ERROR(Put(std::move(schedule), actor, paused ? "pause schedule" : "resume schedule"));
  return Describe(*entry);
}

absl::Status ScheduleManager::Remove(const std::string& name, const Actor& actor) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Entry* entry, Find(name));
  if (entry->schedule.from_file()) {
    return absl::FailedPreconditionError(
        "the schedule \"" + name +
        "\" is from the coordinator's --schedules; pause it, or take it out of that file");
  }
  RETURN_IF_ERROR(store_.RemoveSchedule(name, actor));
  entries_.erase(name);
  return absl::OkStatus();
}

std::vector<v1::Schedule> ScheduleManager::List() {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Schedule> schedules;
  schedules.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) schedules.push_back(Describe(entry));
  return schedules;
}

v1::Schedule ScheduleManager::Describe(const Entry& entry) const {
  v1::Schedule schedule = entry.schedule;
  const absl::Time now = clocks_.wall();
  schedule.clear_next_time();
  if (entry.cron && !schedule.paused()) {
    *schedule.mutable_next_time() = ToTimestamp(entry.cron->Next(now, entry.zone));
  } else if (schedule.has_every() && !schedule.paused()) {
    *schedule.mutable_next_time() =
        ToTimestamp(LatestFiring(entry, now).value_or(now) + IntervalOf(schedule));
  }
  schedule.set_due_nodes(static_cast<int>(DueNodes(entry).size()));
  schedule.set_running_nodes(CountOpen(entry.scheduled_runs));
  return schedule;
}

std::optional<absl::Time> ScheduleManager::LatestFiring(const Entry& entry, absl::Time now) {
  const absl::Time start = FromTimestamp(entry.schedule.create_time());
  if (!entry.cron) return start + absl::Floor(now - start, IntervalOf(entry.schedule));
  const absl::Time firing = entry.cron->Latest(now, entry.zone);
  // If the start is in the future, the clock was wrong then.
  if (firing < start && start <= now) return std::nullopt;
  return firing;
}

Actor ScheduleManager::ActorOf(const Entry& entry, absl::Time now) {
  return {.name = "schedule:" + entry.schedule.name(), .time = now, .is_schedule = true};
}

std::map<std::string, std::string> ScheduleManager::DueNodes(const Entry& entry) const {
  std::map<std::string, std::string> due;
  std::string firing;
  if (!entry.schedule.on_change()) {
    const std::optional<absl::Time> time = LatestFiring(entry, clocks_.wall());
    if (!time) return due;
    firing = absl::StrCat(absl::ToUnixSeconds(*time));
  }
  if (entry.schedule.paused()) return due;
  registry_.ForEach([&](const Registry::Member& member) {
    const v1::Node& node = member.node;
    const std::string& occasion = firing.empty() ? member.stack_digest : firing;
    const auto scheduled = entry.scheduled_runs.find(node.name());
    if (scheduled != entry.scheduled_runs.end() &&
        (scheduled->second.open || scheduled->second.occasion == occasion))
      return;
    if (SpansNodes(entry.schedule.spec()) && node.inventory().gpus().empty()) return;
    // A node that has lost its GPUs no longer matches a selector such as model=*H100*. It stays in
    // the schedule, so that the loss is judged.
    const bool was_measured =
        scheduled != entry.scheduled_runs.end() && !scheduled->second.runs.empty();
    const bool chosen =
        entry.nodes.Matches(node) ||
        (was_measured && node.inventory().gpus().empty() && entry.nodes.MayMatch(node));
    if (node.has_last_seen_time() && node.held_by() == 0 && chosen) due[node.name()] = occasion;
  });
  return due;
}

absl::Status ScheduleManager::Tick() {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> once_agents;
  const absl::Time now = clocks_.steady();
  std::map<std::string, RetryDelay>& delays = retry_delays_;
  registry_.ForEach([&](const Registry::Member& member) {
    if (member.once && member.node.online()) once_agents.push_back(member.node.name());
    const auto delay = delays.find(member.node.name());
    if (delay == delays.end()) return;
    if (delay->second.connections == 0) delay->second.connections = member.connections;
    if (now >= delay->second.until || delay->second.connections != member.connections)
      delays.erase(delay);
  });
  std::erase_if(once_agents, [this](const std::string& node) { return !scheduler_.IsIdle(node); });

  ASSIGN_OR_RETURN(const Store::Queues queues,
                   entries_.empty() ? Store::Queues() : store_.UnfinishedTasks());
  std::set<std::string> wanted;
  absl::Status status;
  for (auto& [name, entry] : entries_) {
    status.Update(CloseScheduledRuns(entry, queues));
    status.Update(StartScheduledRuns(entry, wanted));
  }
  v1::AttachResponse dismissal;
  dismissal.mutable_dismissal();
  for (const std::string& node : once_agents) {
    if (!wanted.contains(node) && scheduler_.IsIdle(node)) registry_.Send(node, dismissal);
  }
  return status;
}

absl::Status ScheduleManager::CloseScheduledRuns(Entry& entry, const Store::Queues& queues) {
  const absl::Time deadline = SteadyNow() + kJudgingSlice;
  absl::Status status;
  for (auto& [node, scheduled] : entry.scheduled_runs) {
    if (!scheduled.open) continue;
    const auto queue = queues.find(node);
    if (queue != queues.end() &&
        std::ranges::find_first_of(queue->second, scheduled.runs) != queue->second.end())
      continue;
    if (SteadyNow() > deadline) break;
    // One node's trouble must not hold up the others.
    const absl::StatusOr<Store::ScheduledRun> next = FollowUp(entry, node, scheduled);
    const absl::Status saved =
        next.ok() ? store_.PutScheduledRuns(entry.schedule.name(), {{node, *next}}) : next.status();
    if (saved.ok()) scheduled = *next;
    status.Update(saved);
  }
  return status;
}

absl::StatusOr<Store::ScheduledRun> ScheduleManager::FollowUp(const Entry& entry,
                                                              const std::string& node,
                                                              Store::ScheduledRun scheduled) {
  scheduled.open = false;
  const std::optional<v1::Node> known = registry_.Find(node);
  if (!known) return Store::ScheduledRun();
  std::vector<int> measured;
  bool cut_short = false;
  for (const int run : scheduled.runs) {
    ASSIGN_OR_RETURN(const auto task, store_.GetTask(run, node));
    // A task that gave way to a job is cancelled with a reason. One that a person cancelled has
    // none.
    const bool gave_way = !task || (task->state == v1::RUN_STATE_CANCELLED && !task->error.empty());
    if (gave_way && measured.empty()) {
      retry_delays_[node] = {.until = clocks_.steady() + kRetryDelay};
      return Store::ScheduledRun();
    }
    // The verdict will say that evidence is missing, and the node is due again when it is back.
    if (task && task->state == v1::RUN_STATE_INCOMPLETE && !known->online())
      scheduled.occasion.clear();
    if (gave_way || task->state == v1::RUN_STATE_CANCELLED) {
      cut_short = true;
    } else {
      measured.push_back(run);
    }
  }
  if (measured.empty() || entry.schedule.spec().suite() == kLinksSuite) return scheduled;
  ASSIGN_OR_RETURN(const std::vector<int> rechecks,
                   judge_(entry.schedule, node, measured, !cut_short));
  scheduled.runs.insert(scheduled.runs.end(), rechecks.begin(), rechecks.end());
  scheduled.open = !rechecks.empty();
  return scheduled;
}

absl::Status ScheduleManager::StartScheduledRuns(Entry& entry, std::set<std::string>& wanted) {
  const bool spans_nodes = SpansNodes(entry.schedule.spec());
  for (const auto& [node, scheduled] : entry.scheduled_runs) {
    if (scheduled.open) wanted.insert(node);
  }
  const std::map<std::string, std::string> due = DueNodes(entry);
  // Longest unmeasured first, so that a tight cap starves no node.
  std::set<std::pair<int, std::string>> idle;
  for (const auto& [node, occasion] : due) {
    if (retry_delays_.contains(node)) continue;
    // An agent started with --once exits too soon to join a group.
    if (!spans_nodes) wanted.insert(node);
    if (!scheduler_.IsIdle(node)) continue;
    const std::vector<int>& runs = entry.scheduled_runs[node].runs;
    idle.emplace(runs.empty() ? 0 : runs.front(), node);
  }
  const int cap = entry.schedule.max_nodes();
  const int room = cap == 0 ? static_cast<int>(kMostNodes) : cap - CountOpen(entry.scheduled_runs);
  std::vector<std::string> chosen;
  for (const auto& [last_run, node] : idle) {
    if (std::ssize(chosen) < room) chosen.push_back(node);
  }
  if (chosen.size() < (spans_nodes ? 2 : 1)) return absl::OkStatus();

  v1::RunSpec spec = entry.schedule.spec();
  spec.set_nodes(absl::StrJoin(chosen, ","));
  ASSIGN_OR_RETURN(const v1::Run run, scheduler_.CreateRun(spec, ActorOf(entry, clocks_.wall())));
  Store::ScheduledRuns started;
  for (const std::string& node : chosen) {
    started[node] =
        entry.scheduled_runs[node] = {.occasion = due.at(node), .runs = {run.id()}, .open = true};
    wanted.insert(node);
  }
  return store_.PutScheduledRuns(entry.schedule.name(), started);
}

}  // namespace gpugate
