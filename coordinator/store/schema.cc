#include "coordinator/store/schema.h"

#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

namespace gpugate {
namespace {

constexpr int kApplicationId = 0x47505547;  // "GPUG"

// The schema's version is the number of these that have been applied. Never edit a released one.
// Blobs are messages of gpugate.v1, and times are Unix seconds.
constexpr std::array kMigrations = {R"sql(
  CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    node BLOB NOT NULL
  );
  CREATE TABLE stack_history (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL REFERENCES nodes,
    record BLOB NOT NULL
  );
  CREATE INDEX stack_history_by_node ON stack_history (node, id);
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_key TEXT NOT NULL UNIQUE,
    create_time INTEGER NOT NULL,
    suite TEXT NOT NULL,
    recheck INTEGER NOT NULL,
    spec BLOB NOT NULL
  );
  CREATE TABLE tasks (
    run INTEGER NOT NULL REFERENCES runs,
    node TEXT NOT NULL,
    state INTEGER NOT NULL,
    trials_done INTEGER NOT NULL DEFAULT 0,
    failed_results INTEGER NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run, node)
  );
  CREATE INDEX unfinished_tasks ON tasks (node, run) WHERE state < 3;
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
    FOREIGN KEY (run, node) REFERENCES tasks
  );
  CREATE INDEX trials_by_node ON trials (node, run, stack);
  -- Every acceptance is kept. The latest for a name, node and suite is in force.
  CREATE TABLE baselines (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    node TEXT NOT NULL,
    suite TEXT NOT NULL,
    run INTEGER NOT NULL,
    accept_time INTEGER NOT NULL,
    pinned INTEGER NOT NULL DEFAULT 0,
    FOREIGN KEY (run, node) REFERENCES tasks
  );
  CREATE INDEX baselines_by_node ON baselines (node, name, suite);
  CREATE VIEW baselines_in_force AS SELECT * FROM baselines AS accepted WHERE id = (
    SELECT max(id) FROM baselines
    WHERE node = accepted.node AND name = accepted.name AND suite = accepted.suite
  );
  CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    create_time INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    request BLOB NOT NULL,
    verdict BLOB NOT NULL
  );
)sql"};

}  // namespace

absl::Status PrepareSchema(Database& database) {
  // With this, write-ahead logging needs no shared memory, and so works in an NFS home folder.
  RETURN_IF_ERROR(database.ExecuteScript("PRAGMA locking_mode = EXCLUSIVE"));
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
  RETURN_IF_ERROR(database.ExecuteScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  return database.Transact([&]() -> absl::Status {
    for (size_t applied = version; applied < kMigrations.size(); ++applied) {
      RETURN_IF_ERROR(database.ExecuteScript(
          absl::StrFormat("%s; PRAGMA user_version = %d; PRAGMA application_id = %d",
                          kMigrations[applied], applied + 1, kApplicationId)));
    }
    return absl::OkStatus();
  });
}

}  // namespace gpugate
