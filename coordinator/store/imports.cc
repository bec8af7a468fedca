// The part of Store that takes in results from files.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/model/results.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

// Of what was measured, whatever the run was numbered in its file.
std::string KeyOf(v1::Results run) {
  for (v1::Trial& trial : *run.mutable_trials()) trial.clear_run();
  return "import:" + Digest(run);
}

absl::Status ImportTrials(Database& database, int run, const std::string& name,
                          const std::vector<const v1::Trial*>& trials) {
  v1::Node node;
  node.set_name(name);
  RETURN_IF_ERROR(
      database.Execute("INSERT INTO nodes VALUES (?, ?) ON CONFLICT DO NOTHING", {name, &node}));
  int failures = 0;
  for (const v1::Trial* trial : trials) failures += CountFailures(*trial);
  RETURN_IF_ERROR(database.Execute(
      "INSERT INTO tasks (run, node, state, trials_done, failed_results) VALUES (?, ?, ?, ?, ?)",
      {run, name, v1::RUN_STATE_DONE, std::ssize(trials), failures}));
  int number = 0;
  for (const v1::Trial* source : trials) {
    v1::Trial trial = *source;
    trial.set_run(run);
    trial.set_number(++number);
    RETURN_IF_ERROR(InsertTrial(database, trial, Pack(trial, Precision::kExact)).status());
    if (trial.has_start_time()) {
      RETURN_IF_ERROR(DateRun(database, run, trial.start_time().seconds()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ImportedRun> ImportRun(Database& database, const v1::Results& run,
                                          const Actor& actor) {
  const std::string key = KeyOf(run);
  ASSIGN_OR_RETURN(int id, database.QueryInt("SELECT id FROM runs WHERE run_key = ?", {key}));
  v1::ImportedRun imported;
  imported.set_id(id);
  if (id != 0) return imported;

  std::map<std::string, std::vector<const v1::Trial*>> trials_by_node;
  v1::RunSpec spec;
  spec.set_suite(kImportedSuite);
  spec.set_stack(run.trials(0).stack().name());
  for (const v1::Trial& trial : run.trials()) {
    auto& trials = trials_by_node[trial.node()];
    trials.push_back(&trial);
    spec.set_trials(std::max(spec.trials(), static_cast<int>(trials.size())));
  }
  ASSIGN_OR_RETURN(id, InsertRun(database, spec, key, actor));
  for (const auto& [name, trials] : trials_by_node) {
    RETURN_IF_ERROR(ImportTrials(database, id, name, trials));
  }
  RETURN_IF_ERROR(Audit(database, actor, "import", absl::StrCat("run ", id)));
  imported.set_id(id);
  imported.set_added(true);
  return imported;
}

}  // namespace

absl::Status DateRun(Database& database, int run, int64_t unix_seconds) {
  return database.Execute(
      "UPDATE runs SET start_time = ?1 WHERE id = ?2 AND coalesce(start_time > ?1, true)",
      {unix_seconds, run});
}

absl::StatusOr<v1::ImportRunsResponse> Store::ImportRuns(const v1::ImportRunsRequest& request,
                                                         const Actor& actor) {
  v1::ImportRunsResponse response;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    for (const v1::Results& run : request.runs()) {
      ASSIGN_OR_RETURN(*response.add_runs(), ImportRun(database, run, actor));
    }
    return absl::OkStatus();
  }));
  return response;
}

}  // namespace gpugate
