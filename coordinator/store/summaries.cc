// The part of Store that keeps a summary of each set of trials.

#include "absl/status/status_macros.h"
#include "coordinator/store/statements.h"
#include "gate/run_summary.h"

namespace gpugate {
namespace {

// With how many trials it covers.
absl::StatusOr<std::pair<v1::RunSummary, int>> SummariseTrials(Store& store, const TrialSet& set) {
  RunSummariser summariser;
  int trials = 0;
  RETURN_IF_ERROR(store.ReadTrials(set, 0, [&](const v1::Trial& trial) {
    summariser.Add(trial);
    ++trials;
  }));
  return std::pair(std::move(summariser).Finish(), trials);
}

}  // namespace

absl::StatusOr<v1::RunSummary> Store::GetSummary(const TrialSet& set) {
  std::vector<std::string> blobs;
  RETURN_IF_ERROR(
      Query("SELECT summary FROM summaries JOIN trial_sets USING (node, run, stack) "
            "WHERE node = ? AND run = ? AND stack = ? AND summarised",
            {set.node, set.run, set.stack_id}, TextInto(blobs)));
  if (v1::RunSummary stored; !blobs.empty() && stored.ParseFromString(blobs.front())) return stored;
  ASSIGN_OR_RETURN(auto made, SummariseTrials(*this, set));
  return std::move(made.first);
}

absl::StatusOr<bool> Store::SummariseSomeRuns() {
  constexpr int kSetsInACommit = 64;
  std::vector<TrialSet> sets;
  RETURN_IF_ERROR(
      Query("SELECT run, node, stack FROM trial_sets INDEXED BY unsummarised_sets "
            "JOIN tasks USING (run, node) WHERE summarised = 0 AND NOT unfinished "
            "ORDER BY run DESC LIMIT ?",
            {kSetsInACommit}, [&](const Database::Row& row) {
              sets.push_back({.run = row.Int(0), .node = row.Text(1), .stack_id = row.Int(2)});
              return absl::OkStatus();
            }));
  if (sets.empty()) return false;
  std::vector<absl::StatusOr<std::pair<v1::RunSummary, int>>> made;
  made.reserve(sets.size());
  for (const TrialSet& set : sets) made.push_back(SummariseTrials(*this, set));

  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    for (size_t i = 0; i < sets.size(); ++i) {
      const TrialSet& set = sets[i];
      // A set that cannot be read is marked too, so that it holds up no other. Whoever asks for its
      // summary is given the error. One that has gained a trial meanwhile is left for the next
      // turn.
      ASSIGN_OR_RETURN(
          const int marked,
          database.QueryInt(
              "UPDATE trial_sets SET summarised = 1 "
              "WHERE node = ?1 AND run = ?2 AND stack = ?3 AND ?4 IN (0, ("
              "  SELECT count(*) FROM trials WHERE node = ?1 AND run = ?2 AND stack = ?3"
              ")) RETURNING 1",
              {set.node, set.run, set.stack_id, made[i].ok() ? made[i]->second : 0}));
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM summaries WHERE node = ? AND run = ? AND stack = ?",
                           {set.node, set.run, set.stack_id}));
      if (marked == 0 || !made[i].ok()) continue;
      RETURN_IF_ERROR(database.Execute("INSERT INTO summaries VALUES (?, ?, ?, ?)",
                                       {set.node, set.run, set.stack_id, &made[i]->first}));
    }
    return absl::OkStatus();
  }));
  return true;
}

}  // namespace gpugate
