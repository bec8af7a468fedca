// The part of Store that keeps runs and their tasks, which are the queue.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

using Row = Database::Row;

v1::RunState StateOf(const v1::Run& run) {
  const auto count = [&](v1::RunState state) {
    return std::ranges::count(run.tasks(), state, &v1::Task::state);
  };
  if (count(v1::RUN_STATE_QUEUED) == run.tasks_size()) return v1::RUN_STATE_QUEUED;
  if (count(v1::RUN_STATE_QUEUED) + count(v1::RUN_STATE_RUNNING) > 0) return v1::RUN_STATE_RUNNING;
  if (count(v1::RUN_STATE_CANCELLED) > 0) return v1::RUN_STATE_CANCELLED;
  return count(v1::RUN_STATE_INCOMPLETE) > 0 ? v1::RUN_STATE_INCOMPLETE : v1::RUN_STATE_DONE;
}

constexpr std::string_view kSelectRequested = "SELECT id FROM runs WHERE request_id = ?";
constexpr std::string_view kSelectTasks =
    "SELECT node, state, trials_done, failed_results, error, rank_group, dismissal, ("
    "  SELECT max(failed_verdict) FROM trial_sets WHERE node = tasks.node AND run = tasks.run) "
    "FROM tasks WHERE run = ? ";

absl::Status ReadTask(const Row& row, v1::Task& task) {
  task.set_node(row.Text(0));
  task.set_state(static_cast<v1::RunState>(row.Int(1)));
  task.set_trials_done(row.Int(2));
  task.set_failed_results(row.Int(3));
  task.set_error(row.Text(4));
  task.set_group(row.Int(5));
  task.set_dismissal(row.Text(6));
  task.set_failed_verdict(row.Int(7));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> InsertRun(Database& database, const v1::RunSpec& spec, const std::string& key,
                              const Actor& actor) {
  // The selector can name a whole fleet, and each node reads the rest.
  v1::RunSpec work = spec;
  work.clear_nodes();
  return database.QueryInt(
      "INSERT INTO runs (run_key, create_time, created_by, by_schedule, suite, recheck, trials, "
      "spec, nodes, recheck_of) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0)) RETURNING id",
      {key, absl::ToUnixSeconds(actor.time), actor.name, actor.is_schedule ? 1 : 0, SuiteKey(spec),
       spec.recheck() || spec.control() ? 1 : 0, spec.trials(), &work, spec.nodes(),
       spec.recheck_of()});
}

absl::StatusOr<int> Store::CreateRun(const v1::RunSpec& spec, const std::vector<v1::Task>& tasks,
                                     const Actor& actor, const std::string& request_id) {
  int id = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(id, database.QueryInt(kSelectRequested, {request_id}));
    if (id != 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(id, InsertRun(database, spec, RandomId(), actor));
    RETURN_IF_ERROR(database.Execute("UPDATE runs SET request_id = nullif(?, '') WHERE id = ?",
                                     {request_id, id}));
    for (const v1::Task& task : tasks) {
      ASSIGN_OR_RETURN(const int queued,
                       database.QueryInt("SELECT count(*) FROM tasks WHERE unfinished AND node = ?",
                                         {task.node()}));
      RETURN_IF_ERROR(CheckLimit(queued + 1, kMostQueuedRuns, "runs queued on " + task.node()));
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO tasks (run, node, state, rank_group, error) VALUES (?, ?, ?, ?, ?)",
          {id, task.node(), task.state(), task.group(), task.error()}));
    }
    return Audit(
        database, actor, "start run",
        absl::StrCat("run ", id, ": ", SuiteKey(spec), " on ", Counted(tasks.size(), "node")));
  }));
  return id;
}

absl::StatusOr<int> Store::RunOfRequest(const std::string& request_id) {
  return QueryInt(kSelectRequested, {request_id});
}

absl::StatusOr<std::vector<int>> Store::RechecksOf(int run, const std::string& node) {
  std::vector<int> runs;
  RETURN_IF_ERROR(Query(
      "SELECT id FROM runs WHERE recheck_of = ?1 "
      "AND (?2 = '' OR EXISTS (SELECT 1 FROM tasks WHERE run = id AND node = ?2)) ORDER BY id",
      {run, node}, IntInto(runs)));
  return runs;
}

absl::Status Store::CancelRun(int id, const Actor& actor) {
  return Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const int cancelled,
                     database.QueryInt("UPDATE tasks SET state = ?, error = '' "
                                       "WHERE run = ? AND unfinished RETURNING 1",
                                       {v1::RUN_STATE_CANCELLED, id}));
    if (cancelled == 0) return absl::OkStatus();
    return Audit(database, actor, "cancel run", absl::StrCat("run ", id));
  });
}

absl::StatusOr<v1::Run> Store::GetRun(int id) {
  if (id == 0) {
    ASSIGN_OR_RETURN(id,
                     QueryInt("SELECT id FROM runs WHERE recheck = 0 ORDER BY id DESC LIMIT 1"));
    if (id == 0) return absl::NotFoundError("there are no runs yet; start one with gpugate run");
  }
  ASSIGN_OR_RETURN(const int found, QueryInt("SELECT 1 FROM runs WHERE id = ?", {id}));
  ASSIGN_OR_RETURN(std::vector<v1::Run> runs, ListRuns(found == 0 ? 0 : id + 1, 1));
  if (runs.empty() || runs.front().id() != id) {
    return absl::NotFoundError(absl::StrCat("there is no run ", id, "; gpugate runs lists them"));
  }
  return std::move(runs.front());
}

absl::StatusOr<std::vector<v1::Run>> Store::ListRuns(int before_id, int limit,
                                                     const Period& period) {
  std::vector<v1::Run> runs;
  RETURN_IF_ERROR(Read([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Query(
        "SELECT id, create_time, created_by, spec, links, nodes, start_time FROM runs WHERE id < ? "
        "AND coalesce(start_time, create_time) >= ? AND coalesce(start_time, create_time) < ? "
        "ORDER BY id DESC LIMIT ?",
        {before_id, absl::ToUnixSeconds(period.since), absl::ToUnixSeconds(period.until), limit},
        [&](const Row& row) -> absl::Status {
          v1::Run& run = runs.emplace_back();
          run.set_id(row.Int(0));
          *run.mutable_create_time() = ToTimestamp(row.Time(1));
          run.set_created_by(row.Text(2));
          if (!row.IsNull(6)) *run.mutable_start_time() = ToTimestamp(row.Time(6));
          RETURN_IF_ERROR(row.Parse(3, *run.mutable_spec()));
          run.mutable_spec()->set_nodes(row.Text(5));
          return row.Bytes(4).empty() ? absl::OkStatus() : row.Parse(4, *run.mutable_links());
        }));
    for (v1::Run& run : runs) {
      RETURN_IF_ERROR(
          database.Query(absl::StrCat(kSelectTasks, "ORDER BY node"), {run.id()},
                         [&](const Row& row) { return ReadTask(row, *run.add_tasks()); }));
      run.set_state(StateOf(run));
    }
    return absl::OkStatus();
  }));
  return runs;
}

absl::StatusOr<std::optional<Store::TaskRecord>> Store::GetTask(int run, const std::string& node) {
  std::optional<TaskRecord> task;
  RETURN_IF_ERROR(
      Query("SELECT run_key, state, rank_group, trials_done, error, by_schedule, spec "
            "FROM tasks JOIN runs ON id = run WHERE run = ? AND node = ?",
            {run, node}, [&](const Row& row) {
              task = {.run = run,
                      .run_key = row.Text(0),
                      .state = static_cast<v1::RunState>(row.Int(1)),
                      .group = row.Int(2),
                      .trials_done = row.Int(3),
                      .error = row.Text(4),
                      .by_schedule = row.Int(5) != 0};
              return row.Parse(6, task->spec);
            }));
  return task;
}

absl::StatusOr<std::optional<Store::TaskRecord>> Store::NextTask(const std::string& node) {
  ASSIGN_OR_RETURN(const int run,
                   QueryInt("SELECT min(run) FROM tasks WHERE unfinished AND node = ?", {node}));
  return GetTask(run, node);
}

absl::StatusOr<Store::Queues> Store::UnfinishedTasks() {
  Queues queues;
  RETURN_IF_ERROR(Query("SELECT node, run FROM tasks WHERE unfinished ORDER BY node, run", {},
                        [&](const Row& row) {
                          queues[row.Text(0)].push_back(row.Int(1));
                          return absl::OkStatus();
                        }));
  return queues;
}

absl::StatusOr<std::vector<v1::Task>> Store::TasksOfGroup(int run, int group) {
  std::vector<v1::Task> tasks;
  RETURN_IF_ERROR(Query(absl::StrCat(kSelectTasks, "AND rank_group = ? ORDER BY node"),
                        {run, group},
                        [&](const Row& row) { return ReadTask(row, tasks.emplace_back()); }));
  return tasks;
}

absl::Status Store::SetTaskState(int run, const std::vector<std::string>& nodes, v1::RunState state,
                                 std::string_view error) {
  return Write([&](Database& database) -> absl::Status {
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "UPDATE tasks SET state = ?, error = ? WHERE run = ? AND node = ? AND unfinished",
          {state, error, run, node}));
    }
    return absl::OkStatus();
  });
}

absl::Status Store::WithdrawTasks(int run, const std::vector<std::string>& nodes,
                                  std::string_view reason) {
  return Write([&](Database& database) -> absl::Status {
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "DELETE FROM tasks WHERE run = ? AND node = ? AND unfinished AND trials_done = 0 "
          "AND NOT EXISTS (SELECT 1 FROM trials WHERE run = tasks.run AND node = tasks.node)",
          {run, node}));
      RETURN_IF_ERROR(database.Execute(
          "UPDATE tasks SET state = ?, error = ? WHERE run = ? AND node = ? AND unfinished",
          {v1::RUN_STATE_CANCELLED, reason, run, node}));
    }
    return database.Execute(
        "DELETE FROM runs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE run = ?1)",
        {run});
  });
}

absl::Status CountRound(Database& database, int run, const Store::RoundEnd& end) {
  RETURN_IF_ERROR(
      database.Execute("UPDATE tasks SET trials_done = ?, state = ?, error = ? "
                       "WHERE run = ? AND rank_group = ? AND unfinished",
                       {end.rounds_done, end.state, end.error, run, end.group}));
  if (end.links.rounds() == 0) return absl::OkStatus();
  std::vector<v1::LinkReport> earlier;
  RETURN_IF_ERROR(database.Query("SELECT links FROM runs WHERE id = ?", {run}, ParseInto(earlier)));
  v1::LinkReport merged = earlier.empty() ? v1::LinkReport() : earlier.front();
  const int rounds = std::max(merged.rounds(), end.links.rounds());
  merged.MergeFrom(end.links);
  merged.set_rounds(rounds);
  return database.Execute("UPDATE runs SET links = ? WHERE id = ?", {&merged, run});
}

absl::Status Store::FinishRound(int run, const RoundEnd& end) {
  return Write([&](Database& database) { return CountRound(database, run, end); });
}

absl::StatusOr<std::optional<v1::Run>> Store::LatestLinksRun() {
  ASSIGN_OR_RETURN(const int id, QueryInt("SELECT max(id) FROM runs WHERE links IS NOT NULL"));
  if (id == 0) return std::nullopt;
  return GetRun(id);
}

}  // namespace gpugate
