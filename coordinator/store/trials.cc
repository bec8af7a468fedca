// The part of Store that takes in trials, and keeps an index of them.

#include <algorithm>
#include <numeric>

#include "absl/status/status_macros.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "common/model/results.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

using Row = Database::Row;

absl::StatusOr<int> InternStack(Database& database, const v1::Stack& stack) {
  const std::string fingerprint = Fingerprint(stack);
  ASSIGN_OR_RETURN(const int id,
                   database.QueryInt("SELECT id FROM stacks WHERE fingerprint = ?", {fingerprint}));
  if (id != 0) return id;
  return database.QueryInt("INSERT INTO stacks (fingerprint, stack) VALUES (?, ?) RETURNING id",
                           {fingerprint, &stack});
}

// What a trial is checked against.
struct Assigned {
  int trials = 0;  // Zero if the node has no such task of its own.
  absl::Time create_time;
  v1::RunState state = v1::RUN_STATE_UNSPECIFIED;
};

absl::StatusOr<Assigned> FindAssigned(Database& database, const std::string& node,
                                      const v1::TrialReport& report) {
  Assigned assigned;
  RETURN_IF_ERROR(database.Query(
      "SELECT trials, create_time, state FROM tasks JOIN runs ON id = run "
      "WHERE run = ? AND node = ? AND run_key = ? AND rank_group = 0 AND suite != ?",
      {report.trial().run(), node, report.run_key(), kImportedSuite}, [&](const Row& row) {
        assigned = {row.Int(0), row.Time(1), static_cast<v1::RunState>(row.Int(2))};
        return absl::OkStatus();
      }));
  return assigned;
}

bool HasSoundTime(const v1::Trial& trial, absl::Time earliest, absl::Time now) {
  constexpr absl::Duration kSkew = absl::Minutes(1);
  const absl::Time start = FromTimestamp(trial.start_time());
  return start >= earliest - kSkew && start <= now + kSkew;
}

absl::StatusOr<bool> InsertRedated(Database& database, v1::Trial trial, absl::Time now) {
  *trial.mutable_start_time() = ToTimestamp(now);
  return InsertTrial(database, trial, Pack(trial, Precision::kSixDigits));
}

}  // namespace

absl::Status InsertSummary(Database& database, int run, const std::string& node, int number,
                           const PackedTrial& packed, bool is_packed) {
  ASSIGN_OR_RETURN(int layout, database.QueryInt("SELECT id FROM layouts WHERE digest = ?",
                                                 {packed.layout_digest}));
  if (layout == 0) {
    ASSIGN_OR_RETURN(
        layout, database.QueryInt("INSERT INTO layouts (digest, layout) VALUES (?, ?) RETURNING id",
                                  {packed.layout_digest, Database::Blob{packed.layout}}));
  }
  return database.Execute(
      "INSERT INTO trial_summaries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
      {run, node, number, layout, is_packed ? 1 : 0, Database::Blob{packed.summary}});
}

absl::StatusOr<bool> InsertTrial(Database& database, const v1::Trial& trial,
                                 const PackedTrial& packed) {
  ASSIGN_OR_RETURN(const int stack, InternStack(database, trial.stack()));
  ASSIGN_OR_RETURN(
      const int added,
      database.QueryInt(
          "INSERT INTO trials VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1",
          {trial.run(), trial.node(), trial.number(), stack, Database::Blob{packed.samples}}));
  if (added == 0) return false;
  RETURN_IF_ERROR(InsertSummary(database, trial.run(), trial.node(), trial.number(), packed,
                                /*is_packed=*/true));
  RETURN_IF_ERROR(database.Execute(
      "INSERT INTO trial_sets AS own (node, run, stack, last_number, fewest_gpus, start_time) "
      "VALUES (?1, ?2, ?3, ?4, ?5, nullif(?6, 0)) ON CONFLICT (node, run, stack) DO UPDATE SET "
      "last_number = CASE WHEN own.last_number < ?4 THEN ?4 ELSE own.last_number END, "
      "fewest_gpus = CASE WHEN own.fewest_gpus > ?5 THEN ?5 ELSE own.fewest_gpus END, "
      "start_time = coalesce(own.start_time, excluded.start_time), summarised = 0",
      {trial.node(), trial.run(), stack, trial.number(), trial.gpus_size(),
       trial.start_time().seconds()}));
  if (CountFailures(trial) > 0) {
    // Nobody can have dismissed a fault that had yet to arrive.
    RETURN_IF_ERROR(database.Execute("UPDATE tasks SET dismissal = '' WHERE run = ? AND node = ?",
                                     {trial.run(), trial.node()}));
  }
  return true;
}

absl::StatusOr<Store::Ingested> Store::AddTrial(const std::string& node,
                                                const v1::TrialReport& report, absl::Time now) {
  const v1::Trial& trial = report.trial();
  const bool well_formed =
      trial.node() == node && trial.ByteSizeLong() <= kLargestTrial &&
      std::ranges::all_of(trial.measurements(), IsWellFormed) &&
      std::ranges::count(trial.ranks(), node, &v1::Rank::node) == trial.ranks_size();
  const PackedTrial packed = well_formed ? Pack(trial, Precision::kSixDigits) : PackedTrial();
  Ingested ingested;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const Assigned assigned, FindAssigned(database, node, report));
    if (assigned.trials == 0) {
      ingested.rejection = "its run was never assigned to this node";
      return absl::OkStatus();
    }
    if (!well_formed || trial.number() < 1 || trial.number() > assigned.trials) {
      ingested.rejection = "it is malformed";
      // Asking again would only bring another like it.
      return database.Execute(
          "UPDATE tasks SET state = ?, error = 'the agent sent a malformed trial' "
          "WHERE run = ? AND node = ? AND unfinished",
          {v1::RUN_STATE_INCOMPLETE, trial.run(), node});
    }
    // Even for a run that has ended: the measurements are real.
    ingested.more_wanted = assigned.state <= v1::RUN_STATE_DONE;
    ASSIGN_OR_RETURN(ingested.is_new, HasSoundTime(trial, assigned.create_time, now)
                                          ? InsertTrial(database, trial, packed)
                                          : InsertRedated(database, trial, now));
    if (!ingested.is_new) return absl::OkStatus();
    return database.Execute(
        "UPDATE tasks SET trials_done = trials_done + 1, failed_results = failed_results + ?, "
        "state = CASE WHEN unfinished AND trials_done + 1 >= ? THEN 3 ELSE state END "
        "WHERE run = ? AND node = ?",
        {CountFailures(trial), assigned.trials, trial.run(), node});
  }));
  const absl::MutexLock lock(mutex_);
  if (ingested.is_new)
    stats_.trial_bytes += std::ssize(packed.summary) + std::ssize(packed.samples);
  return ingested;
}

absl::Status Store::AddGroupTrial(const v1::Trial& trial, const std::vector<std::string>& nodes,
                                  const std::optional<RoundEnd>& end) {
  if (!std::ranges::all_of(trial.measurements(), IsWellFormed))
    return absl::InvalidArgumentError("the group's trial is malformed");
  const int failures = CountFailures(trial);
  const PackedTrial packed = Pack(trial, Precision::kSixDigits);
  return Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const bool is_new, InsertTrial(database, trial, packed));
    if (end) {
      RETURN_IF_ERROR(CountRound(database, trial.run(), *end));
    }
    if (!is_new || failures == 0) return absl::OkStatus();
    for (const std::string& node : nodes) {
      RETURN_IF_ERROR(database.Execute(
          "UPDATE tasks SET failed_results = failed_results + ? WHERE run = ? AND node = ?",
          {failures, trial.run(), node}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<int>> Store::MissingTrials(const TaskRecord& task,
                                                      const std::string& node) {
  std::vector<int> missing(task.spec.trials());
  std::iota(missing.begin(), missing.end(), 1);
  RETURN_IF_ERROR(Query("SELECT number FROM trials WHERE run = ? AND node = ?", {task.run, node},
                        [&](const Row& row) {
                          std::erase(missing, row.Int(0));
                          return absl::OkStatus();
                        }));
  return missing;
}

absl::StatusOr<std::vector<TrialSet>> Store::History(const std::string& node, bool with_rechecks) {
  std::vector<TrialSet> history;
  RETURN_IF_ERROR(Read([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Query(
        "SELECT run, suite, stack, recheck, state, by_schedule + recheck > 0 AND error != '', "
        "failed_results, "
        "coalesce(fewest_gpus, ?3), failed_verdict, dismissal, "
        "coalesce(trial_sets.start_time, create_time) "
        "FROM trial_sets JOIN tasks USING (run, node) JOIN runs ON id = run "
        "WHERE node = ?1 AND recheck <= ?2 ORDER BY run, last_number",
        {node, with_rechecks ? 1 : 0, TrialSet().fewest_gpus}, [&](const Row& row) {
          history.push_back({.run = row.Int(0),
                             .node = node,
                             .suite = row.Text(1),
                             .time = row.Time(10),
                             .stack_id = row.Int(2),
                             .recheck = row.Int(3) != 0,
                             .finished = row.Int(4) == v1::RUN_STATE_DONE,
                             .gave_way = row.Int(4) == v1::RUN_STATE_CANCELLED && row.Int(5) != 0,
                             .has_failures = row.Int(6) > 0,
                             .fewest_gpus = row.Int(7),
                             .failed_verdict = row.Int(8),
                             .dismissal = row.Text(9)});
          return absl::OkStatus();
        }));
    return database.Query(
        "SELECT run, name, id = max(id) OVER alike, id = min(id) OVER alike FROM baselines "
        "WHERE node = ? WINDOW alike AS (PARTITION BY name, suite)",
        {node}, [&](const Row& row) {
          for (TrialSet& set : std::ranges::equal_range(history, row.Int(0), {}, &TrialSet::run)) {
            set.was_accepted = true;
            if (row.Int(2) != 0) set.baselines.push_back(row.Text(1));
            if (row.Int(3) != 0) set.first_baselines.push_back(row.Text(1));
          }
          return absl::OkStatus();
        });
  }));
  for (TrialSet& set : history) {
    ASSIGN_OR_RETURN(set.stack, GetStack(set.stack_id));
  }
  return history;
}

absl::StatusOr<const v1::Stack*> Store::GetStack(int id) {
  {
    const absl::MutexLock lock(mutex_);
    if (const auto known = stacks_.find(id); known != stacks_.end()) return &known->second;
  }
  v1::Stack stack;
  RETURN_IF_ERROR(Query("SELECT stack FROM stacks WHERE id = ?", {id},
                        [&](const Row& row) { return row.Parse(0, stack); }));
  const absl::MutexLock lock(mutex_);
  return &stacks_.try_emplace(id, std::move(stack)).first->second;
}

}  // namespace gpugate
