// The part of Store that keeps a summary of each set of trials, and shrinks old sets to theirs.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/compression.h"
#include "common/model/results.h"
#include "coordinator/store/statements.h"
#include "gate/run_summary.h"

namespace gpugate {
namespace {

constexpr int kSetsInACommit = 16;

auto SetsInto(std::vector<TrialSet>& sets) {
  return [&sets](const Database::Row& row) {
    sets.push_back({.run = row.Int(0), .node = row.Text(1), .stack_id = row.Int(2)});
    return absl::OkStatus();
  };
}

}  // namespace

struct Store::SetSummary {
  v1::RunSummary summary;
  int trials = 0;
  std::map<int, PackedTrial> of_whole_trials;  // Those that had none, by number.
};

absl::StatusOr<Store::SetSummary> Store::Summarise(const TrialSet& set, bool with_each_trial) {
  SetSummary made;
  RunSummariser summariser;
  RETURN_IF_ERROR(ReadSummaries(set, 0, [&](const TrialSummary& trial) {
    summariser.Add(trial);
    ++made.trials;
    return absl::OkStatus();
  }));
  made.summary = std::move(summariser).Finish();
  if (!with_each_trial) return made;
  std::vector<int> numbers;
  RETURN_IF_ERROR(
      Query("SELECT number FROM trials LEFT JOIN trial_summaries USING (run, node, number) "
            "WHERE run = ? AND node = ? AND stack = ? AND layout IS NULL",
            {set.run, set.node, set.stack_id}, IntInto(numbers)));
  for (const int number : numbers) {
    ASSIGN_OR_RETURN(const v1::Trial trial, GetTrial(set.run, set.node, number));
    made.of_whole_trials[number] = Pack(trial, Precision::kExact);
  }
  return made;
}

absl::StatusOr<v1::RunSummary> Store::GetSummary(const TrialSet& set) {
  std::vector<std::string> blobs;
  RETURN_IF_ERROR(
      Query("SELECT summary FROM summaries JOIN trial_sets USING (node, run, stack) "
            "WHERE node = ? AND run = ? AND stack = ? AND summarised > 0",
            {set.node, set.run, set.stack_id}, TextInto(blobs)));
  if (v1::RunSummary stored; !blobs.empty() && Decompress(blobs.front(), stored).ok())
    return stored;
  ASSIGN_OR_RETURN(SetSummary made, Summarise(set, /*with_each_trial=*/false));
  return std::move(made.summary);
}

absl::StatusOr<bool> Store::SummariseSomeRuns() {
  std::vector<TrialSet> sets;
  RETURN_IF_ERROR(
      Query("SELECT run, node, stack FROM trial_sets AS own WHERE summarised = 0 AND NOT EXISTS ("
            "  SELECT 1 FROM tasks WHERE run = own.run AND node = own.node AND unfinished) "
            "ORDER BY run DESC LIMIT ?",
            {kSetsInACommit}, SetsInto(sets)));
  if (sets.empty()) return false;
  std::vector<SetSummary> made(sets.size());
  std::vector<std::string> compressed(sets.size());
  for (size_t i = 0; i < sets.size(); ++i) {
    absl::StatusOr<SetSummary> summary = Summarise(sets[i], /*with_each_trial=*/true);
    // A set that is damaged is marked too, so that it holds up no other. Whoever asks for its
    // summary is given the error.
    if (absl::IsDataLoss(summary.status())) continue;
    ASSIGN_OR_RETURN(made[i], std::move(summary));
    compressed[i] = Compress(std::exchange(made[i].summary, {}));
  }

  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    for (size_t i = 0; i < sets.size(); ++i) {
      const TrialSet& set = sets[i];
      // One that has gained a trial meanwhile is left for the next turn.
      ASSIGN_OR_RETURN(
          const int marked,
          database.QueryInt(
              "UPDATE trial_sets SET summarised = 1 "
              "WHERE node = ?1 AND run = ?2 AND stack = ?3 AND ?4 IN (0, ("
              "  SELECT count(*) FROM trials WHERE node = ?1 AND run = ?2 AND stack = ?3"
              ")) RETURNING 1",
              {set.node, set.run, set.stack_id, made[i].trials}));
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM summaries WHERE node = ? AND run = ? AND stack = ?",
                           {set.node, set.run, set.stack_id}));
      if (marked == 0 || made[i].trials == 0) continue;
      RETURN_IF_ERROR(
          database.Execute("INSERT INTO summaries VALUES (?, ?, ?, ?)",
                           {set.node, set.run, set.stack_id, Database::Blob{compressed[i]}}));
      for (const auto& [number, packed] : made[i].of_whole_trials)
        RETURN_IF_ERROR(
            InsertSummary(database, set.run, set.node, number, packed, /*is_packed=*/false));
    }
    return absl::OkStatus();
  }));
  return true;
}

absl::StatusOr<bool> Store::ShrinkSomeRuns(absl::Time cutoff) {
  std::vector<TrialSet> sets;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Query(
        "SELECT run, node, stack FROM trial_sets AS own WHERE summarised = 1 "
        "AND run <= (SELECT max(id) FROM runs WHERE create_time < ?1) "
        "AND (SELECT create_time FROM runs WHERE id = own.run) < ?1 ORDER BY run LIMIT ?2",
        {absl::ToUnixSeconds(cutoff), kSetsInACommit}, SetsInto(sets)));
    for (const TrialSet& set : sets) {
      RETURN_IF_ERROR(database.Execute(
          "UPDATE trial_summaries SET is_packed = 1 WHERE run = ?1 AND node = ?2 AND is_packed = 0 "
          "AND number IN (SELECT number FROM trials WHERE run = ?1 AND node = ?2 AND stack = ?3)",
          {set.run, set.node, set.stack_id}));
      RETURN_IF_ERROR(database.Execute(
          "UPDATE trials SET trial = ?4 WHERE run = ?1 AND node = ?2 AND stack = ?3 "
          "AND number IN (SELECT number FROM trial_summaries WHERE run = ?1 AND node = ?2)",
          {set.run, set.node, set.stack_id, Database::Blob()}));
      RETURN_IF_ERROR(database.Execute(
          "UPDATE trial_sets SET summarised = 2 WHERE run = ? AND node = ? AND stack = ?",
          {set.run, set.node, set.stack_id}));
    }
    return absl::OkStatus();
  }));
  return !sets.empty();
}

}  // namespace gpugate
