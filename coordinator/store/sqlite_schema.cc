#include <array>
#include <map>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/model/suite_key.h"
#include "common/model/units.h"
#include "coordinator/store/schema.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

constexpr int kApplicationId = 0x47505547;  // "GPUG"
constexpr size_t kLastVersionWithoutTimes = 4;

// The schema's version is the number of these that have been applied. Never edit a released one.
// Blobs are messages of gpugate.v1, and times are Unix seconds.
constexpr std::array kMigrations = {R"sql(
  CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    node BLOB NOT NULL
  );
  CREATE TABLE inventories (
    node TEXT PRIMARY KEY REFERENCES nodes ON DELETE CASCADE,
    inventory BLOB NOT NULL
  );
  CREATE TABLE stack_history (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    record BLOB NOT NULL
  );
  CREATE INDEX stack_history_by_node ON stack_history (node, id);
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_key TEXT NOT NULL UNIQUE,
    create_time INTEGER NOT NULL,
    created_by TEXT NOT NULL,
    by_schedule INTEGER NOT NULL,
    suite TEXT NOT NULL,
    recheck INTEGER NOT NULL,
    trials INTEGER NOT NULL,
    spec BLOB NOT NULL,
    links BLOB,
    nodes TEXT NOT NULL
  );
  CREATE INDEX runs_with_links ON runs (id) WHERE links IS NOT NULL;
  CREATE TABLE tasks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    node TEXT NOT NULL,
    state INTEGER NOT NULL,
    team INTEGER NOT NULL DEFAULT 0,
    trials_done INTEGER NOT NULL DEFAULT 0,
    failed_results INTEGER NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run, node)
  );
  CREATE INDEX unfinished_tasks ON tasks (node, run, state) WHERE state < 3;
  CREATE INDEX tasks_by_team ON tasks (run, team, node);
  CREATE TABLE stacks (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,
    stack BLOB NOT NULL
  );
  CREATE TABLE trials (
    run INTEGER NOT NULL,
    node TEXT NOT NULL,
    number INTEGER NOT NULL,
    stack INTEGER NOT NULL REFERENCES stacks,
    trial BLOB NOT NULL,
    PRIMARY KEY (run, node, number),
    FOREIGN KEY (run, node) REFERENCES tasks ON DELETE CASCADE
  );
  -- An index of the trials, so that choosing among a node's runs reads none of them.
  CREATE TABLE trial_sets (
    node TEXT NOT NULL,
    run INTEGER NOT NULL,
    stack INTEGER NOT NULL REFERENCES stacks,
    last_number INTEGER NOT NULL,
    PRIMARY KEY (node, run, stack),
    FOREIGN KEY (run, node) REFERENCES tasks ON DELETE CASCADE
  ) WITHOUT ROWID;
  -- Every acceptance is kept. The latest for a name, node and suite is in force.
  CREATE TABLE baselines (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    node TEXT NOT NULL,
    suite TEXT NOT NULL,
    run INTEGER NOT NULL,
    accept_time INTEGER NOT NULL,
    automatic INTEGER NOT NULL,
    pinned INTEGER NOT NULL DEFAULT 0,
    FOREIGN KEY (run, node) REFERENCES tasks
  );
  CREATE INDEX baselines_by_node ON baselines (node, name, suite);
  CREATE INDEX baselines_by_run ON baselines (run, node);
  CREATE INDEX accepted_baselines ON baselines (name, suite) WHERE automatic = 0;
  CREATE VIEW baselines_in_force AS SELECT * FROM baselines AS accepted WHERE id = (
    SELECT max(id) FROM baselines
    WHERE node = accepted.node AND name = accepted.name AND suite = accepted.suite
  );
  CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    create_time INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    by_schedule INTEGER NOT NULL,
    routine INTEGER NOT NULL,
    request BLOB NOT NULL,
    verdict BLOB NOT NULL
  );
  CREATE INDEX routine_verdicts ON verdicts (create_time) WHERE routine = 1;
  CREATE INDEX asked_verdicts ON verdicts (id) WHERE by_schedule = 0;
  CREATE TABLE evidence (
    verdict INTEGER NOT NULL REFERENCES verdicts ON DELETE CASCADE,
    run INTEGER NOT NULL REFERENCES runs,
    PRIMARY KEY (verdict, run)
  );
  CREATE INDEX evidence_by_run ON evidence (run);
  -- The schedule and the suite are empty for a gate that a person asked for.
  CREATE TABLE latest_verdicts (
    node TEXT NOT NULL,
    schedule TEXT NOT NULL,
    suite TEXT NOT NULL,
    verdict INTEGER NOT NULL REFERENCES verdicts,
    PRIMARY KEY (node, schedule)
  );
  CREATE INDEX latest_verdicts_by_verdict ON latest_verdicts (verdict);
  CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    schedule BLOB NOT NULL
  );
  CREATE TABLE visits (
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    node TEXT NOT NULL,
    occasion TEXT NOT NULL,
    runs TEXT NOT NULL,
    open INTEGER NOT NULL,
    PRIMARY KEY (schedule, node)
  );
  CREATE TABLE rollouts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL,
    rollout BLOB NOT NULL
  );
  CREATE TABLE holds (
    node TEXT PRIMARY KEY,
    rollout INTEGER NOT NULL REFERENCES rollouts
  );
  CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
  );
)sql",
                                    R"sql(
  ALTER TABLE tasks RENAME COLUMN team TO rank_group;
  DROP INDEX tasks_by_team;
  CREATE INDEX tasks_by_rank_group ON tasks (run, rank_group, node);
  ALTER TABLE visits RENAME TO scheduled_runs;
  ALTER TABLE tasks ADD COLUMN unfinished INTEGER GENERATED ALWAYS AS (state < 3) VIRTUAL;
  DROP INDEX unfinished_tasks;
  CREATE INDEX unfinished_tasks ON tasks (node, run, state) WHERE unfinished;
  -- Who set the task's faults aside, and why.
  ALTER TABLE tasks ADD COLUMN dismissal TEXT NOT NULL DEFAULT '';
  -- Null for trials that version 1 stored.
  ALTER TABLE trial_sets ADD COLUMN fewest_gpus INTEGER;
  ALTER TABLE trial_sets ADD COLUMN failed_verdict INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX failed_trial_sets ON trial_sets (stack) WHERE failed_verdict != 0;
  -- A node as it was until its labels changed, some time after the run `last_run` was created.
  CREATE TABLE former_labels (
    name TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE,
    last_run INTEGER NOT NULL,
    node BLOB NOT NULL,
    PRIMARY KEY (name, last_run)
  );
)sql",
                                    R"sql(
  CREATE TABLE webhooks (
    name TEXT PRIMARY KEY,
    delivered INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0
  );
  -- What each webhook has yet to be told.
  CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    webhook TEXT NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event BLOB NOT NULL
  );
  CREATE INDEX events_by_webhook ON events (webhook, id);
  -- The outcome that was last news of a node. The schedule is empty for the gates that were asked for.
  CREATE TABLE not_passing (
    node TEXT NOT NULL,
    schedule TEXT NOT NULL,
    outcome INTEGER NOT NULL,
    PRIMARY KEY (node, schedule)
  );
  CREATE INDEX failed_gates ON verdicts (id) WHERE by_schedule = 0 AND outcome = 2;
)sql",
                                    R"sql(
  ALTER TABLE runs ADD COLUMN request_id TEXT;
  ALTER TABLE runs ADD COLUMN recheck_of INTEGER;
  CREATE UNIQUE INDEX runs_by_request ON runs (request_id) WHERE request_id IS NOT NULL;
  CREATE INDEX rechecks_by_run ON runs (recheck_of) WHERE recheck_of IS NOT NULL;
  CREATE TABLE live_gates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    open INTEGER NOT NULL,
    gate BLOB NOT NULL
  );
)sql",
                                    R"sql(
  -- When the first trial began. Where either is null, the run's create_time stands in.
  ALTER TABLE trial_sets ADD COLUMN start_time INTEGER;
  ALTER TABLE runs ADD COLUMN start_time INTEGER;
  -- Made from the trials, and good while the set is marked as summarised.
  CREATE TABLE summaries (
    node TEXT NOT NULL,
    run INTEGER NOT NULL,
    stack INTEGER NOT NULL,
    summary BLOB NOT NULL,
    PRIMARY KEY (node, run, stack),
    FOREIGN KEY (node, run, stack) REFERENCES trial_sets ON DELETE CASCADE
  );
  ALTER TABLE trial_sets ADD COLUMN summarised INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX unsummarised_sets ON trial_sets (run) WHERE summarised = 0;
  -- What the verdict said of this node. Null stands for the verdict's own outcome.
  ALTER TABLE latest_verdicts ADD COLUMN outcome INTEGER;
)sql",
                                    R"sql(
  -- The whole of each verdict whose own row holds only its summary.
  CREATE TABLE verdict_parts (
    verdict INTEGER NOT NULL REFERENCES verdicts ON DELETE CASCADE,
    number INTEGER NOT NULL,
    part BLOB NOT NULL,
    PRIMARY KEY (verdict, number)
  );
)sql",
                                    R"sql(
  -- These two hold compressed messages of gpugate.packed.v1.
  CREATE TABLE layouts (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    layout BLOB NOT NULL
  );
  CREATE TABLE trial_summaries (
    run INTEGER NOT NULL,
    node TEXT NOT NULL,
    number INTEGER NOT NULL,
    layout INTEGER NOT NULL REFERENCES layouts,
    -- Whether `trials` has only its samples, or nothing. Otherwise it has the whole trial, as it
    -- does for one with no summary.
    is_packed INTEGER NOT NULL,
    summary BLOB NOT NULL,
    PRIMARY KEY (run, node, number),
    FOREIGN KEY (run, node, number) REFERENCES trials ON DELETE CASCADE
  );
  -- They are made again, compressed, together with the summaries of the trials.
  DELETE FROM summaries;
  UPDATE trial_sets SET summarised = 0;
  -- A set is marked 2 once its samples have been dropped.
  CREATE INDEX sets_with_samples ON trial_sets (run) WHERE summarised = 1;
)sql",
                                    R"sql(
  ALTER TABLE verdict_parts ADD COLUMN is_compressed INTEGER NOT NULL DEFAULT 0;
)sql"};
static_assert(kMigrations.size() == kSchemaVersion);

// Version 1 kept the baselines of runs with --env or --ngpus under the plain suite's key.
absl::Status RekeySuites(Database& database) {
  std::map<int, std::string> keys;
  RETURN_IF_ERROR(database.Query("SELECT id, suite, spec FROM runs", {},
                                 [&](const Database::Row& row) -> absl::Status {
                                   v1::RunSpec spec;
                                   RETURN_IF_ERROR(row.Parse(2, spec));
                                   if (SuiteKey(spec) != row.Text(1))
                                     keys[row.Int(0)] = SuiteKey(spec);
                                   return absl::OkStatus();
                                 }));
  for (const auto& [run, key] : keys) {
    RETURN_IF_ERROR(database.Execute("UPDATE runs SET suite = ? WHERE id = ?", {key, run}));
    RETURN_IF_ERROR(database.Execute("UPDATE baselines SET suite = ? WHERE run = ?", {key, run}));
  }
  return absl::OkStatus();
}

// An import may be much later than its trials.
absl::Status DateImports(Database& database) {
  std::vector<v1::Trial> firsts;
  RETURN_IF_ERROR(database.Query(
      "SELECT trial FROM runs JOIN trials ON run = id WHERE suite = ? AND number = 1",
      {kImportedSuite}, [&](const Database::Row& row) {
        // Damage to a trial is reported when somebody asks for it.
        if (v1::Trial trial; row.Parse(0, trial).ok() && trial.has_start_time()) {
          trial.clear_measurements();
          firsts.push_back(trial);
        }
        return absl::OkStatus();
      }));
  for (const v1::Trial& trial : firsts) {
    RETURN_IF_ERROR(
        database.Execute("UPDATE trial_sets SET start_time = ? WHERE node = ? AND run = ?",
                         {trial.start_time().seconds(), trial.node(), trial.run()}));
    RETURN_IF_ERROR(DateRun(database, trial.run(), trial.start_time().seconds()));
  }
  return absl::OkStatus();
}

absl::Status QuickCheck(SqliteDatabase& database, const std::string& argument) {
  return database.Query("PRAGMA quick_check(" + argument + ")", {}, [&](const Database::Row& row) {
    return row.Text(0) == "ok" ? absl::OkStatus() : database.Damaged("its pages do not add up");
  });
}

// Trials are nearly all of a large file, and a fleet cannot wait for them to be read. Damage to one
// shows when it is.
absl::Status CheckPages(SqliteDatabase& database, uint64_t most_bytes) {
  ASSIGN_OR_RETURN(const uint64_t bytes, database.SizeInBytes());
  if (bytes <= most_bytes) return QuickCheck(database, "1");
  std::vector<std::string> tables;
  RETURN_IF_ERROR(
      database.Query("SELECT quote(name) FROM sqlite_master WHERE type = 'table' AND name NOT IN "
                     "('trials', 'trial_summaries', 'summaries', 'verdict_parts')",
                     {}, [&](const Database::Row& row) {
                       tables.push_back(row.Text(0));
                       return absl::OkStatus();
                     }));
  for (const std::string& table : tables) RETURN_IF_ERROR(QuickCheck(database, table));
  return absl::OkStatus();
}

// No migration rewrites a trial. They change and index the rows that lead to trials, in the log and
// then in the file, and free those of summaries.
absl::Status CheckRoomToUpgrade(SqliteDatabase& database, size_t version,
                                const SqliteOptions& options) {
  constexpr int64_t kBytesForATask = 2000;
  ASSIGN_OR_RETURN(const int64_t tasks, database.QueryInt64("SELECT count(*) FROM tasks"));
  ASSIGN_OR_RETURN(const int64_t bytes, database.SizeInBytes());
  const double needed =
      1e6 + static_cast<double>(tasks * kBytesForATask) + (static_cast<double>(bytes) / 200);
  const std::string plan =
      absl::StrFormat("upgrading %s from schema version %d to %d needs %s of free disk",
                      database.file().string(), version, kSchemaVersion, FormatValue(needed, "B"));
  std::error_code error;
  const auto free = static_cast<double>(std::filesystem::space(database.file(), error).available);
  if (!error && free < needed)
    return absl::ResourceExhaustedError(
        absl::StrCat(plan, ", and there is ", FormatValue(free, "B"), "; nothing was changed"));
  options.say(absl::StrCat(plan, "; summaries of its trials will then add up to ",
                           FormatValue(static_cast<double>(bytes) / 4, "B")));
  return absl::OkStatus();
}

absl::Status PrepareSchema(SqliteDatabase& database, const SqliteOptions& options) {
  database.KeepLogOnClose(true);
  ASSIGN_OR_RETURN(const int application, database.QueryInt("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const size_t version, database.QueryInt("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int tables, database.QueryInt("SELECT count(*) FROM sqlite_master"));
  if (application != kApplicationId && tables > 0) {
    return absl::FailedPreconditionError(database.file().string() +
                                         " is not gpugate's database; choose another --state-dir");
  }
  if (version > kMigrations.size()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has schema version %d, and this gpugate reads up to %d; upgrade gpugate",
        database.file().string(), version, kMigrations.size()));
  }
  RETURN_IF_ERROR(CheckPages(database, options.most_checked));
  if (version > 0 && version < kMigrations.size()) {
    RETURN_IF_ERROR(CheckRoomToUpgrade(database, version, options));
  }
  database.KeepLogOnClose(false);
  RETURN_IF_ERROR(database.ExecuteScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; "
      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = "
      "67108864"));
  if (version == kMigrations.size()) return absl::OkStatus();
  return database.Transact(Database::Access::kWrite, [&]() -> absl::Status {
    for (size_t applied = version; applied < kMigrations.size(); ++applied) {
      RETURN_IF_ERROR(database.ExecuteScript(
          absl::StrFormat("%s; PRAGMA user_version = %d; PRAGMA application_id = %d",
                          kMigrations[applied], applied + 1, kApplicationId)));
    }
    if (version <= kLastVersionWithoutTimes) {
      RETURN_IF_ERROR(DateImports(database));
    }
    return version == 1 ? RekeySuites(database) : absl::OkStatus();
  });
}

// The file takes its name only once it has a schema, so that an empty one is always damage.
absl::Status CreateDatabase(const std::filesystem::path& file) {
  const std::string draft = file.string() + ".new";
  std::error_code error;
  for (const std::string& stale : {draft, draft + "-wal"}) std::filesystem::remove(stale, error);
  // The log of a database that was moved away would be played into this one, and that database may
  // still need it.
  std::filesystem::rename(file.string() + "-wal", file.string() + "-wal.orphaned", error);
  {
    ASSIGN_OR_RETURN(const auto database, SqliteDatabase::Open(draft));
    RETURN_IF_ERROR(PrepareSchema(*database, {}));
    RETURN_IF_ERROR(database->ExecuteScript("PRAGMA wal_checkpoint(TRUNCATE)"));
  }
  std::filesystem::rename(draft, file, error);
  return absl::ErrnoToStatus(error.value(), "cannot create " + file.string());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SqliteDatabase>> OpenWithSchema(const std::filesystem::path& file,
                                                               const SqliteOptions& options) {
  std::error_code error;
  // SQLite follows a link to a file that is yet to be, and a rename would replace the link.
  const bool is_link = std::filesystem::is_symlink(file, error);
  if (!is_link && !std::filesystem::exists(file, error) && !error) {
    RETURN_IF_ERROR(CreateDatabase(file));
  }
  const bool is_empty = std::filesystem::file_size(file, error) == 0;
  ASSIGN_OR_RETURN(std::unique_ptr<SqliteDatabase> database, SqliteDatabase::Open(file));
  if (is_empty) return database->Damaged("it is empty");
  RETURN_IF_ERROR(PrepareSchema(*database, options));
  return database;
}

}  // namespace gpugate
