// The part of Store that decides what webhooks are told, and keeps it until they have been.

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/store/statements.h"
#include "formats/reports/verdict_outline.h"
#include "gpugate/v1/event.pb.h"

namespace gpugate {
namespace {

absl::Status QueueEvent(Database& database, v1::Event& event, const std::vector<std::string>& nodes,
                        absl::Time now) {
  constexpr size_t kMostNamed = 1000;
  event.set_id(RandomId());
  *event.mutable_time() = ToTimestamp(now);
  event.set_node_count(static_cast<int>(nodes.size()));
  for (size_t i = 0; i < std::min(nodes.size(), kMostNamed); ++i) event.add_nodes(nodes[i]);
  return database.Execute("INSERT INTO events (webhook, event) SELECT name, ? FROM webhooks",
                          {&event});
}

// What a caller stored need not be a rollout at all, and then has no state.
v1::Rollout ProgressOf(const v1::StoredRollout& stored) {
  v1::Rollout rollout;
  if (!rollout.ParseFromString(stored.progress())) rollout.Clear();
  return rollout;
}

absl::StatusOr<std::string> JudgedDrivers(Database& database, const v1::Verdict& verdict,
                                          const std::string& node) {
  std::set<std::string> drivers;
  std::vector<v1::Stack> stacks;
  for (const int run : verdict.candidate_runs()) {
    RETURN_IF_ERROR(
        database.Query("SELECT stack FROM stacks WHERE id IN (SELECT stack FROM trial_sets WHERE "
                       "node = ? AND run = ?)",
                       {node, run}, ParseInto(stacks)));
  }
  for (const v1::Stack& stack : stacks) {
    if (stack.versions().contains("driver")) drivers.insert(stack.versions().at("driver"));
  }
  return absl::StrJoin(drivers, ", ");
}

}  // namespace

absl::Status QueueRolloutEvent(Database& database, const v1::StoredRollout& rollout,
                               absl::Time now) {
  const v1::Rollout after = ProgressOf(rollout);
  if (after.state() < v1::ROLLOUT_STATE_STOPPED) return absl::OkStatus();
  std::vector<v1::StoredRollout> before;
  RETURN_IF_ERROR(database.Query("SELECT rollout FROM rollouts WHERE id = ?", {rollout.id()},
                                 ParseInto(before)));
  if (before.empty() || ProgressOf(before.front()).state() == after.state())
    return absl::OkStatus();

  v1::Event event;
  event.set_type(after.state() == v1::ROLLOUT_STATE_STOPPED ? v1::EVENT_TYPE_ROLLOUT_STOPPED
                                                            : v1::EVENT_TYPE_ROLLOUT_ENDED);
  event.set_rollout(rollout.id());
  event.set_state(after.state());
  event.set_driver(after.spec().driver());
  event.set_outcome(after.outcome());
  event.set_reason(after.reason());
  event.set_verdict(after.verdict());
  std::vector<std::string> out;
  for (const v1::RolloutNode& node : after.nodes()) {
    if (node.service() == v1::SERVICE_LEAVING || node.service() == v1::SERVICE_OUT)
      out.push_back(node.name());
  }
  return QueueEvent(database, event, out, now);
}

absl::Status QueueVerdictEvent(Database& database, int id, const v1::Verdict& verdict,
                               const std::map<std::string, v1::Outcome>& outcomes,
                               const std::string& schedule, absl::Time now) {
  // Whoever asked is still waiting, and a live gate is often inconclusive before its rechecks.
  if (schedule.empty() && verdict.outcome() == v1::OUTCOME_INCONCLUSIVE) return absl::OkStatus();
  std::vector<std::string> changed;
  for (const auto& [node, outcome] : outcomes) {
    if (outcome != verdict.outcome()) continue;
    // A node that has never been judged counts as passing, so that its first pass is no news.
    ASSIGN_OR_RETURN(
        const int rows,
        verdict.outcome() == v1::OUTCOME_PASS
            ? database.QueryInt(
                  "DELETE FROM not_passing WHERE node = ? AND schedule = ? RETURNING 1",
                  {node, schedule})
            : database.QueryInt(
                  "INSERT INTO not_passing VALUES (?, ?, ?) ON CONFLICT (node, schedule) "
                  "DO UPDATE SET outcome = excluded.outcome WHERE not_passing.outcome != "
                  "excluded.outcome RETURNING 1",
                  {node, schedule, verdict.outcome()}));
    if (rows > 0) changed.push_back(node);
  }
  if (changed.empty()) return absl::OkStatus();

  v1::Event event;
  event.set_type(v1::EVENT_TYPE_VERDICT_CHANGED);
  event.set_verdict(id);
  event.set_outcome(verdict.outcome());
  event.set_reason(Headline(verdict));
  event.set_schedule(schedule);
  ASSIGN_OR_RETURN(*event.mutable_driver(), JudgedDrivers(database, verdict, changed.front()));
  return QueueEvent(database, event, changed, now);
}

absl::StatusOr<int> Store::SetWebhooks(const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(const std::vector<EventQueue> queues, EventQueues());
  if (queues.empty() && names.empty()) return 0;
  int lost = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    lost = 0;
    for (const EventQueue& queue : queues) {
      if (std::ranges::count(names, queue.webhook) > 0) continue;
      lost += queue.queued;
      RETURN_IF_ERROR(database.Execute("DELETE FROM webhooks WHERE name = ?", {queue.webhook}));
    }
    for (const std::string& name : names) {
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO webhooks (name) VALUES (?) ON CONFLICT DO NOTHING", {name}));
    }
    return absl::OkStatus();
  }));
  return lost;
}

absl::StatusOr<int> Store::NextEvent(const std::string& webhook, v1::Event& event) {
  int place = 0;
  RETURN_IF_ERROR(Query("SELECT id, event FROM events WHERE webhook = ? ORDER BY id LIMIT 1",
                        {webhook}, [&](const Database::Row& row) {
                          place = row.Int(0);
                          return row.Parse(1, event);
                        }));
  return place;
}

absl::Status Store::RemoveEvent(int place, bool delivered) {
  return Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(
        database.Execute("UPDATE webhooks SET delivered = delivered + ?, dropped = dropped + ? "
                         "WHERE name = (SELECT webhook FROM events WHERE id = ?)",
                         {delivered ? 1 : 0, delivered ? 0 : 1, place}));
    return database.Execute("DELETE FROM events WHERE id = ?", {place});
  });
}

absl::StatusOr<std::vector<Store::EventQueue>> Store::EventQueues() {
  std::vector<EventQueue> queues;
  RETURN_IF_ERROR(
      Query("SELECT name, (SELECT count(*) FROM events WHERE webhook = name), delivered, dropped "
            "FROM webhooks ORDER BY name",
            {}, [&](const Database::Row& row) {
              queues.push_back({.webhook = row.Text(0),
                                .queued = row.Int(1),
                                .delivered = row.Int(2),
                                .dropped = row.Int(3)});
              return absl::OkStatus();
            }));
  return queues;
}

}  // namespace gpugate
