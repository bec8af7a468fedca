#include "coordinator/scheduler/timetable.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/steady_time.h"
#include "common/suites.h"
#include "common/timestamps.h"
#include "coordinator/gate/statistics.h"
#include "coordinator/scheduler/groups.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpugate {
namespace {

constexpr absl::Duration kRespite = absl::Minutes(10);
// So that judging a whole fleet does not keep the schedules' own RPCs waiting.
constexpr absl::Duration kJudgingSlice = absl::Seconds(1);

absl::Duration IntervalOf(const v1::Schedule& schedule) {
  return absl::Seconds(schedule.every().seconds());
}

int CountOpen(const Store::Visits& visits) {
  return static_cast<int>(
      std::ranges::count_if(visits, [](const auto& entry) { return entry.second.open; }));
}

absl::Status CheckTiming(const v1::Schedule& schedule) {
  absl::TimeZone zone;
  // Abseil would also read a file of the caller's choice.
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
  if (spec.recheck() || !spec.against().empty()) {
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

Timetable::Timetable(Store& store, Registry& registry, Scheduler& scheduler, Clocks clocks,
                     Judge judge)
    : store_(store),
      registry_(registry),
      scheduler_(scheduler),
      clocks_(std::move(clocks)),
      judge_(std::move(judge)) {}

absl::StatusOr<Timetable::Entry> Timetable::Compile(v1::Schedule schedule) {
  Entry entry = {.schedule = std::move(schedule)};
  ASSIGN_OR_RETURN(entry.nodes, NodeSelector::Parse(entry.schedule.spec().nodes()));
  if (entry.schedule.has_cron()) {
    ASSIGN_OR_RETURN(entry.cron, Cron::Parse(entry.schedule.cron()));
  }
  // A zone that this machine has lost is UTC.
  if (!entry.schedule.time_zone().empty())
    absl::LoadTimeZone(entry.schedule.time_zone(), &entry.zone);
  return entry;
}

absl::Status Timetable::Load(const std::vector<v1::Schedule>& from_file) {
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
    ASSIGN_OR_RETURN(entry.visits, store_.ListVisits(schedule.name()));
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

absl::Status Timetable::Put(v1::Schedule schedule, const Actor& actor, std::string_view action) {
  ASSIGN_OR_RETURN(Entry entry, Compile(std::move(schedule)));
  RETURN_IF_ERROR(store_.PutSchedule(entry.schedule, actor, action));
  Entry& place = entries_[entry.schedule.name()];
  entry.visits = std::move(place.visits);
  place = std::move(entry);
  return absl::OkStatus();
}

absl::StatusOr<Timetable::Entry*> Timetable::Find(const std::string& name) {
  if (const auto entry = entries_.find(name); entry != entries_.end()) return &entry->second;
  return absl::NotFoundError(
      absl::StrCat("there is no schedule \"", name, "\"; gpugate schedule list shows them"));
}

absl::StatusOr<v1::Schedule> Timetable::Add(v1::Schedule schedule, const Actor& actor) {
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

absl::StatusOr<v1::Schedule> Timetable::Pause(const std::string& name, bool paused,
                                              const Actor& actor) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(const Entry* entry, Find(name));
  v1::Schedule schedule = entry->schedule;
  // The night's run that was missed is not made up for in the afternoon.
  if (schedule.paused() && !paused && schedule.has_cron())
    *schedule.mutable_create_time() = ToTimestamp(actor.time);
  schedule.set_paused(paused);
  RETURN_IF_ERROR(Put(std::move(schedule), actor, paused ? "pause schedule" : "resume schedule"));
  return Describe(*entry);
}

absl::Status Timetable::Remove(const std::string& name, const Actor& actor) {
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

std::vector<v1::Schedule> Timetable::List() {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::Schedule> schedules;
  schedules.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) schedules.push_back(Describe(entry));
  return schedules;
}

v1::Schedule Timetable::Describe(const Entry& entry) const {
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
  schedule.set_running_nodes(CountOpen(entry.visits));
  return schedule;
}

std::optional<absl::Time> Timetable::LatestFiring(const Entry& entry, absl::Time now) {
  const absl::Time start = FromTimestamp(entry.schedule.create_time());
  if (!entry.cron) return start + absl::Floor(now - start, IntervalOf(entry.schedule));
  const absl::Time firing = entry.cron->Latest(now, entry.zone);
  // If the start is in the future, the clock was wrong then.
  if (firing < start && start <= now) return std::nullopt;
  return firing;
}

Actor Timetable::ActorOf(const Entry& entry, absl::Time now) {
  return {.name = "schedule:" + entry.schedule.name(), .time = now, .is_schedule = true};
}

std::map<std::string, std::string> Timetable::DueNodes(const Entry& entry) const {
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
    const auto visit = entry.visits.find(node.name());
    if (visit != entry.visits.end() && (visit->second.open || visit->second.occasion == occasion))
      return;
    if (SpansNodes(entry.schedule.spec()) && node.inventory().gpus().empty()) return;
    if (node.has_last_seen_time() && node.held_by() == 0 && entry.nodes.Matches(node))
      due[node.name()] = occasion;
  });
  return due;
}

absl::Status Timetable::Tick() {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> visitors;
  const absl::Time now = clocks_.steady();
  std::map<std::string, Respite>& respites = respites_;
  registry_.ForEach([&](const Registry::Member& member) {
    if (member.once && member.node.online()) visitors.push_back(member.node.name());
    const auto respite = respites.find(member.node.name());
    if (respite == respites.end()) return;
    if (respite->second.connections == 0) respite->second.connections = member.connections;
    if (now >= respite->second.until || respite->second.connections != member.connections)
      respites.erase(respite);
  });
  std::erase_if(visitors, [this](const std::string& node) { return !scheduler_.IsIdle(node); });

  ASSIGN_OR_RETURN(const Store::Queues queues,
                   entries_.empty() ? Store::Queues() : store_.UnfinishedTasks());
  std::set<std::string> wanted;
  absl::Status status;
  for (auto& [name, entry] : entries_) {
    status.Update(CloseVisits(entry, queues));
    status.Update(StartVisits(entry, wanted));
  }
  v1::AttachResponse dismissal;
  dismissal.mutable_dismissal();
  for (const std::string& node : visitors) {
    if (!wanted.contains(node) && scheduler_.IsIdle(node)) registry_.Send(node, dismissal);
  }
  return status;
}

absl::Status Timetable::CloseVisits(Entry& entry, const Store::Queues& queues) {
  const absl::Time deadline = SteadyNow() + kJudgingSlice;
  absl::Status status;
  for (auto& [node, visit] : entry.visits) {
    if (!visit.open) continue;
    const auto queue = queues.find(node);
    if (queue != queues.end() &&
        std::ranges::find_first_of(queue->second, visit.runs) != queue->second.end())
      continue;
    if (SteadyNow() > deadline) break;
    // One node's trouble must not hold up the others.
    const absl::StatusOr<Store::Visit> next = FollowUp(entry, node, visit);
    const absl::Status saved =
        next.ok() ? store_.PutVisits(entry.schedule.name(), {{node, *next}}) : next.status();
    if (saved.ok()) visit = *next;
    status.Update(saved);
  }
  return status;
}

absl::StatusOr<Store::Visit> Timetable::FollowUp(const Entry& entry, const std::string& node,
                                                 Store::Visit visit) {
  visit.open = false;
  const std::optional<v1::Node> known = registry_.Find(node);
  if (!known) return Store::Visit();
  std::vector<int> measured;
  bool cut_short = false;
  for (const int run : visit.runs) {
    ASSIGN_OR_RETURN(const auto task, store_.GetTask(run, node));
    // A person's cancellation has no reason.
    const bool gave_way = !task || (task->state == v1::RUN_STATE_CANCELLED && !task->error.empty());
    if (gave_way && measured.empty()) {
      respites_[node] = {.until = clocks_.steady() + kRespite};
      return Store::Visit();
    }
    // The verdict will say that evidence is missing, and the node is due again when it is back.
    if (task && task->state == v1::RUN_STATE_INCOMPLETE && !known->online()) visit.occasion.clear();
    if (gave_way || task->state == v1::RUN_STATE_CANCELLED) {
      cut_short = true;
    } else {
      measured.push_back(run);
    }
  }
  if (measured.empty() || entry.schedule.spec().suite() == kLinksSuite) return visit;
  ASSIGN_OR_RETURN(const std::vector<v1::RunSpec> rechecks,
                   judge_(entry.schedule, node, measured, !cut_short));
  for (const v1::RunSpec& spec : rechecks) {
    ASSIGN_OR_RETURN(const v1::Run run, scheduler_.CreateRun(spec, ActorOf(entry, clocks_.wall())));
    visit.runs.push_back(run.id());
    visit.open = true;
  }
  return visit;
}

absl::Status Timetable::StartVisits(Entry& entry, std::set<std::string>& wanted) {
  const bool spans_nodes = SpansNodes(entry.schedule.spec());
  for (const auto& [node, visit] : entry.visits) {
    if (visit.open) wanted.insert(node);
  }
  const std::map<std::string, std::string> due = DueNodes(entry);
  // Longest unmeasured first, so that a tight cap starves no node.
  std::set<std::pair<int, std::string>> idle;
  for (const auto& [node, occasion] : due) {
    if (respites_.contains(node)) continue;
    // A passing agent cannot wait for partners.
    if (!spans_nodes) wanted.insert(node);
    if (!scheduler_.IsIdle(node)) continue;
    const std::vector<int>& runs = entry.visits[node].runs;
    idle.emplace(runs.empty() ? 0 : runs.front(), node);
  }
  const int cap = entry.schedule.max_nodes();
  const int room = cap == 0 ? static_cast<int>(kMostNodes) : cap - CountOpen(entry.visits);
  std::vector<std::string> chosen;
  for (const auto& [last_run, node] : idle) {
    if (std::ssize(chosen) < room) chosen.push_back(node);
  }
  if (chosen.size() < (spans_nodes ? 2 : 1)) return absl::OkStatus();

  v1::RunSpec spec = entry.schedule.spec();
  spec.set_nodes(absl::StrJoin(chosen, ","));
  ASSIGN_OR_RETURN(const v1::Run run, scheduler_.CreateRun(spec, ActorOf(entry, clocks_.wall())));
  Store::Visits started;
  for (const std::string& node : chosen) {
    started[node] =
        entry.visits[node] = {.occasion = due.at(node), .runs = {run.id()}, .open = true};
    wanted.insert(node);
  }
  return store_.PutVisits(entry.schedule.name(), started);
}

}  // namespace gpugate
