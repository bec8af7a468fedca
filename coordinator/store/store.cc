#include "coordinator/store/store.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/node_facts.h"
#include "common/results.h"
#include "common/text.h"
#include "common/timestamps.h"
#include "coordinator/store/schema.h"

namespace gpugate {
namespace {

using Row = Database::Row;

// The SQL says "state < 3" for a task that is not final, so that it can use the partial index.
static_assert(v1::RUN_STATE_RUNNING == 2 && v1::RUN_STATE_DONE == 3);

template <typename Message>
absl::StatusOr<std::vector<Message>> ReadMessages(Database& database, std::string_view sql,
                                                  Database::Parameters parameters) {
  std::vector<Message> messages;
  RETURN_IF_ERROR(database.Query(
      sql, parameters, [&](const Row& row) { return row.Parse(0, messages.emplace_back()); }));
  return messages;
}

absl::Status RecordStackIfChanged(Database& database, const v1::Node& node) {
  ASSIGN_OR_RETURN(
      const auto latest,
      ReadMessages<v1::StackRecord>(
          database, "SELECT record FROM stack_history WHERE node = ? ORDER BY id DESC LIMIT 1",
          {node.name()}));
  const NodeFacts facts = FactsOf(node.inventory());
  if (!latest.empty() && NodeFacts(latest[0].facts().begin(), latest[0].facts().end()) == facts) {
    return absl::OkStatus();
  }
  v1::StackRecord record;
  record.set_node(node.name());
  *record.mutable_time() = node.last_seen_time();
  record.mutable_facts()->insert(facts.begin(), facts.end());
  return database.Execute("INSERT INTO stack_history (node, record) VALUES (?, ?)",
                          {node.name(), &record});
}

v1::RunState StateOf(const v1::Run& run) {
  const auto count = [&](v1::RunState state) {
    return std::ranges::count(run.tasks(), state, &v1::Task::state);
  };
  if (count(v1::RUN_STATE_QUEUED) == run.tasks_size()) return v1::RUN_STATE_QUEUED;
  if (count(v1::RUN_STATE_QUEUED) + count(v1::RUN_STATE_RUNNING) > 0) return v1::RUN_STATE_RUNNING;
  if (count(v1::RUN_STATE_CANCELLED) > 0) return v1::RUN_STATE_CANCELLED;
  return count(v1::RUN_STATE_INCOMPLETE) > 0 ? v1::RUN_STATE_INCOMPLETE : v1::RUN_STATE_DONE;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(Database database, Database::Open(file));
  RETURN_IF_ERROR(PrepareSchema(database));
  return absl::WrapUnique(new Store(std::move(database)));
}

Store::Store(Database database) : database_(std::move(database)) {}

absl::Status Store::PutNodes(const std::vector<v1::Node>& nodes) {
  const absl::MutexLock lock(mutex_);
  Database& database = database_;
  return database.Transact([&]() -> absl::Status {
    for (const v1::Node& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "INSERT INTO nodes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET node = excluded.node",
          {node.name(), &node}));
      RETURN_IF_ERROR(RecordStackIfChanged(database, node));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<v1::Node>> Store::ListNodes() {
  const absl::MutexLock lock(mutex_);
  return ReadMessages<v1::Node>(database_, "SELECT node FROM nodes ORDER BY name", {});
}

absl::StatusOr<std::vector<v1::StackRecord>> Store::StackHistory(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  return ReadMessages<v1::StackRecord>(
      database_, "SELECT record FROM stack_history WHERE node = ? ORDER BY id", {node});
}

absl::StatusOr<int> Store::CreateRun(const v1::RunSpec& spec, const std::vector<std::string>& nodes,
                                     absl::Time now) {
  const absl::MutexLock lock(mutex_);
  int id = 0;
  RETURN_IF_ERROR(database_.Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) -> absl::Status {
    ASSIGN_OR_RETURN(id, InsertRun(spec, RandomId(), now));
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database_.Execute("INSERT INTO tasks (run, node, state) VALUES (?, ?, ?)",
                                        {id, node, v1::RUN_STATE_QUEUED}));
    }
    return absl::OkStatus();
  }));
  return id;
}

absl::StatusOr<int> Store::InsertRun(const v1::RunSpec& spec, const std::string& key,
                                     absl::Time now) {
  return database_.QueryInt(
      "INSERT INTO runs (run_key, create_time, suite, recheck, spec) VALUES (?, ?, ?, ?, ?) "
      "RETURNING id",
      {key, absl::ToUnixSeconds(now), spec.suite(), spec.recheck() ? 1 : 0, &spec});
}

absl::StatusOr<v1::Run> Store::GetRun(int id) {
  const absl::MutexLock lock(mutex_);
  if (id == 0) {
    ASSIGN_OR_RETURN(id, database_.QueryInt("SELECT max(id) FROM runs WHERE recheck = 0"));
    if (id == 0) return absl::NotFoundError("there are no runs yet; start one with gpugate run");
  }
  ASSIGN_OR_RETURN(std::vector<v1::Run> runs, ReadRuns(id, 1));
  if (runs.empty() || runs.front().id() != id) {
    return absl::NotFoundError(absl::StrCat("there is no run ", id, "; gpugate runs lists them"));
  }
  return std::move(runs.front());
}

absl::StatusOr<std::vector<v1::Run>> Store::ListRuns(int before_id, int limit) {
  const absl::MutexLock lock(mutex_);
  return ReadRuns(before_id - 1, limit);
}

absl::StatusOr<std::vector<v1::Run>> Store::ReadRuns(int highest_id, int limit) {
  std::vector<v1::Run> runs;
  RETURN_IF_ERROR(database_.Query(
      "SELECT id, create_time, spec FROM runs WHERE id <= ? ORDER BY id DESC LIMIT ?",
      {highest_id, limit}, [&](const Row& row) {
        v1::Run& run = runs.emplace_back();
        run.set_id(row.Int(0));
        *run.mutable_create_time() = ToTimestamp(row.Time(1));
        return row.Parse(2, *run.mutable_spec());
      }));
  for (v1::Run& run : runs) {
    RETURN_IF_ERROR(database_.Query(
        "SELECT node, state, trials_done, failed_results, error FROM tasks WHERE run = ? "
        "ORDER BY node",
        {run.id()}, [&](const Row& row) {
          v1::Task& task = *run.add_tasks();
          task.set_node(row.Text(0));
          task.set_state(static_cast<v1::RunState>(row.Int(1)));
          task.set_trials_done(row.Int(2));
          task.set_failed_results(row.Int(3));
          task.set_error(row.Text(4));
          return absl::OkStatus();
        }));
    run.set_state(StateOf(run));
  }
  return runs;
}

absl::StatusOr<std::optional<Store::TaskRecord>> Store::GetTask(int run, const std::string& node) {
  const absl::MutexLock lock(mutex_);
  TaskRecord task;
  RETURN_IF_ERROR(database_.Query(
      "SELECT run_key, state, spec FROM tasks JOIN runs ON id = run WHERE run = ? AND node = ?",
      {run, node}, [&](const Row& row) {
        task = {.run = run, .run_key = row.Text(0), .state = static_cast<v1::RunState>(row.Int(1))};
        return row.Parse(2, task.spec);
      }));
  if (task.run == 0) return std::nullopt;
  task.missing_trials.resize(task.spec.trials());
  std::iota(task.missing_trials.begin(), task.missing_trials.end(), 1);
  RETURN_IF_ERROR(database_.Query("SELECT number FROM trials WHERE run = ? AND node = ?",
                                  {run, node}, [&](const Row& row) {
                                    std::erase(task.missing_trials, row.Int(0));
                                    return absl::OkStatus();
                                  }));
  return task;
}

absl::StatusOr<std::map<std::string, std::vector<int>>> Store::UnfinishedTasks(
    const std::optional<std::string>& node) {
  const absl::MutexLock lock(mutex_);
  std::map<std::string, std::vector<int>> queues;
  const auto add = [&](const Row& row) {
    queues[row.Text(0)].push_back(row.Int(1));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      node
          ? database_.Query("SELECT node, run FROM tasks WHERE state < 3 AND node = ? ORDER BY run",
                            {*node}, add)
          : database_.Query("SELECT node, run FROM tasks WHERE state < 3 ORDER BY node, run", {},
                            add));
  return queues;
}

absl::Status Store::SetTaskState(int run, const std::vector<std::string>& nodes, v1::RunState state,
                                 std::string_view error) {
  const absl::MutexLock lock(mutex_);
  Database& database = database_;
  return database.Transact([&]() -> absl::Status {
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "UPDATE tasks SET state = ?, error = ? WHERE run = ? AND node = ? AND state < 3",
          {state, error, run, node}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> Store::AddTrial(const v1::Trial& trial, int trials_wanted) {
  const absl::MutexLock lock(mutex_);
  absl::StatusOr<bool> added;
  RETURN_IF_ERROR(database_.Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    added = InsertTrial(trial, trials_wanted);
    return added.status();
  }));
  return added;
}

absl::StatusOr<bool> Store::InsertTrial(const v1::Trial& trial, int trials_wanted) {
  ASSIGN_OR_RETURN(const int stack, InternStack(trial.stack()));
  ASSIGN_OR_RETURN(
      const int added,
      database_.QueryInt(
          "INSERT INTO trials VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1",
          {trial.run(), trial.node(), trial.number(), stack, &trial}));
  if (added == 0) return false;
  RETURN_IF_ERROR(database_.Execute(
      "UPDATE tasks SET trials_done = trials_done + 1, failed_results = failed_results + ?, "
      "state = CASE WHEN state < 3 AND trials_done + 1 >= ? THEN 3 ELSE state END "
      "WHERE run = ? AND node = ?",
      {CountFailures(trial), trials_wanted, trial.run(), trial.node()}));
  return true;
}

absl::StatusOr<int> Store::InternStack(const v1::Stack& stack) {
  const std::string fingerprint = Fingerprint(stack);
  ASSIGN_OR_RETURN(const int id, database_.QueryInt("SELECT id FROM stacks WHERE fingerprint = ?",
                                                    {fingerprint}));
  if (id != 0) return id;
  return database_.QueryInt("INSERT INTO stacks (fingerprint, stack) VALUES (?, ?) RETURNING id",
                            {fingerprint, &stack});
}

absl::StatusOr<const v1::Stack*> Store::StackById(int id) {
  if (!stacks_.contains(id)) {
    v1::Stack stack;
    RETURN_IF_ERROR(database_.Query("SELECT stack FROM stacks WHERE id = ?", {id},
                                    [&](const Row& row) { return row.Parse(0, stack); }));
    stacks_[id] = std::move(stack);
  }
  return &stacks_[id];
}

absl::StatusOr<std::vector<v1::Trial>> Store::ListTrials(int run, const TrialCursor& after,
                                                         int limit) {
  const absl::MutexLock lock(mutex_);
  return ReadMessages<v1::Trial>(database_,
                                 "SELECT trial FROM trials WHERE run = ? AND (node, number) > "
                                 "(?, ?) ORDER BY node, number LIMIT ?",
                                 {run, after.node, after.number, limit});
}

absl::StatusOr<std::vector<v1::Trial>> Store::LoadTrials(int run, const std::string& node,
                                                         int stack_id) {
  const absl::MutexLock lock(mutex_);
  return ReadMessages<v1::Trial>(
      database_,
      "SELECT trial FROM trials WHERE run = ? AND node = ? AND stack = ? ORDER BY number",
      {run, node, stack_id});
}

absl::StatusOr<std::vector<v1::Trial>> Store::LatestTrials(const std::string& node) {
  ASSIGN_OR_RETURN(const std::vector<TrialSet> history, History(node));
  std::map<std::string, const TrialSet*> latest_sets;
  for (const TrialSet& set : history) {
    if (set.suite != kImportedSuite) latest_sets[set.stack->name()] = &set;
  }
  std::vector<v1::Trial> latest;
  for (const auto& [stack, set] : latest_sets) {
    ASSIGN_OR_RETURN(std::vector<v1::Trial> trials, LoadTrials(set->run, node, set->stack_id));
    latest.push_back(std::move(trials.back()));
  }
  return latest;
}

absl::StatusOr<std::vector<TrialSet>> Store::History(const std::string& node) {
  const absl::MutexLock lock(mutex_);
  std::map<int, std::vector<std::string>> baselines;
  RETURN_IF_ERROR(database_.Query("SELECT run, name FROM baselines_in_force WHERE node = ?", {node},
                                  [&](const Row& row) {
                                    baselines[row.Int(0)].push_back(row.Text(1));
                                    return absl::OkStatus();
                                  }));
  std::vector<TrialSet> history;
  RETURN_IF_ERROR(database_.Query(
      "SELECT run, suite, stack FROM trials JOIN runs ON id = run WHERE node = ? AND recheck = 0 "
      "GROUP BY run, suite, stack ORDER BY run, max(number)",
      {node}, [&](const Row& row) {
        history.push_back({.run = row.Int(0),
                           .node = node,
                           .suite = row.Text(1),
                           .stack_id = row.Int(2),
                           .baselines = baselines[row.Int(0)]});
        return absl::OkStatus();
      }));
  for (TrialSet& set : history) {
    ASSIGN_OR_RETURN(set.stack, StackById(set.stack_id));
  }
  return history;
}

}  // namespace gpugate
