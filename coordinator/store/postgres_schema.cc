#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "coordinator/store/schema.h"

namespace gpugate {
namespace {

constexpr int kFirstPostgresVersion = 7;

// The first makes the tables of that version, and each later one those of the next. Never edit a
// released one. sqlite_schema.cc says what the columns mean. Text sorts by its bytes, as it does
// there and in C++.
constexpr std::array kPostgresMigrations = {R"sql(
  CREATE SCHEMA IF NOT EXISTS gpugate;
  CREATE TABLE schema_version (version BIGINT NOT NULL);
  INSERT INTO schema_version VALUES (0);
  CREATE TABLE nodes (name TEXT PRIMARY KEY, node BYTEA NOT NULL);
  CREATE TABLE inventories (
    node TEXT PRIMARY KEY REFERENCES nodes ON DELETE CASCADE,
    inventory BYTEA NOT NULL
  );
  CREATE TABLE former_labels (
    name TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE,
    last_run BIGINT NOT NULL,
    node BYTEA NOT NULL,
    PRIMARY KEY (name, last_run)
  );
  CREATE TABLE stack_history (id BIGSERIAL PRIMARY KEY, node TEXT NOT NULL, record BYTEA NOT NULL);
  CREATE INDEX ON stack_history (node, id);
  CREATE TABLE runs (
    id BIGSERIAL PRIMARY KEY,
    run_key TEXT NOT NULL UNIQUE,
    create_time BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    by_schedule BIGINT NOT NULL,
    suite TEXT NOT NULL,
    recheck BIGINT NOT NULL,
    trials BIGINT NOT NULL,
    spec BYTEA NOT NULL,
    links BYTEA,
    nodes TEXT NOT NULL,
    request_id TEXT UNIQUE,
    recheck_of BIGINT,
    start_time BIGINT
  );
  CREATE INDEX ON runs (id) WHERE links IS NOT NULL;
  CREATE INDEX ON runs (recheck_of) WHERE recheck_of IS NOT NULL;
  CREATE TABLE tasks (
    run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    node TEXT NOT NULL,
    state BIGINT NOT NULL,
    rank_group BIGINT NOT NULL DEFAULT 0,
    trials_done BIGINT NOT NULL DEFAULT 0,
    failed_results BIGINT NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    dismissal TEXT NOT NULL DEFAULT '',
    unfinished BOOLEAN GENERATED ALWAYS AS (state < 3) STORED,
    PRIMARY KEY (run, node)
  );
  CREATE INDEX ON tasks (node, run, state) WHERE unfinished;
  CREATE INDEX ON tasks (run, rank_group, node);
  CREATE TABLE stacks (
    id BIGSERIAL PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    stack BYTEA NOT NULL,
    -- One may be too long for a B-tree.
    EXCLUDE USING hash (fingerprint WITH =)
  );
  CREATE TABLE trials (
    run BIGINT NOT NULL,
    node TEXT NOT NULL,
    number BIGINT NOT NULL,
    stack BIGINT NOT NULL REFERENCES stacks,
    trial BYTEA NOT NULL,
    PRIMARY KEY (run, node, number),
    FOREIGN KEY (run, node) REFERENCES tasks ON DELETE CASCADE
  );
  CREATE TABLE layouts (id BIGSERIAL PRIMARY KEY, digest TEXT NOT NULL UNIQUE, layout BYTEA NOT NULL);
  CREATE TABLE trial_summaries (
    run BIGINT NOT NULL,
    node TEXT NOT NULL,
    number BIGINT NOT NULL,
    layout BIGINT NOT NULL REFERENCES layouts,
    is_packed BIGINT NOT NULL,
    summary BYTEA NOT NULL,
    PRIMARY KEY (run, node, number),
    FOREIGN KEY (run, node, number) REFERENCES trials ON DELETE CASCADE
  );
  CREATE TABLE trial_sets (
    node TEXT NOT NULL,
    run BIGINT NOT NULL,
    stack BIGINT NOT NULL REFERENCES stacks,
    last_number BIGINT NOT NULL,
    fewest_gpus BIGINT,
    failed_verdict BIGINT NOT NULL DEFAULT 0,
    start_time BIGINT,
    summarised BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (node, run, stack),
    FOREIGN KEY (run, node) REFERENCES tasks ON DELETE CASCADE
  );
  CREATE INDEX ON trial_sets (stack) WHERE failed_verdict != 0;
  CREATE INDEX ON trial_sets (run) WHERE summarised = 0;
  CREATE INDEX ON trial_sets (run) WHERE summarised = 1;
  CREATE TABLE summaries (
    node TEXT NOT NULL,
    run BIGINT NOT NULL,
    stack BIGINT NOT NULL,
    summary BYTEA NOT NULL,
    PRIMARY KEY (node, run, stack),
    FOREIGN KEY (node, run, stack) REFERENCES trial_sets ON DELETE CASCADE
  );
  -- They are compressed already.
  ALTER TABLE trial_summaries ALTER summary SET STORAGE EXTERNAL;
  ALTER TABLE summaries ALTER summary SET STORAGE EXTERNAL;
  CREATE TABLE baselines (
    id BIGSERIAL PRIMARY KEY,
    name TEXT NOT NULL,
    node TEXT NOT NULL,
    suite TEXT NOT NULL,
    run BIGINT NOT NULL,
    accept_time BIGINT NOT NULL,
    automatic BIGINT NOT NULL,
    pinned BIGINT NOT NULL DEFAULT 0,
    FOREIGN KEY (run, node) REFERENCES tasks
  );
  CREATE INDEX ON baselines (node, name);
  CREATE INDEX ON baselines (run, node);
  CREATE VIEW baselines_in_force AS SELECT * FROM baselines AS accepted WHERE id = (
    SELECT max(id) FROM baselines
    WHERE node = accepted.node AND name = accepted.name AND suite = accepted.suite
  );
  CREATE TABLE verdicts (
    id BIGSERIAL PRIMARY KEY,
    create_time BIGINT NOT NULL,
    outcome BIGINT NOT NULL,
    by_schedule BIGINT NOT NULL,
    routine BIGINT NOT NULL,
    request BYTEA NOT NULL,
    verdict BYTEA NOT NULL
  );
  CREATE INDEX ON verdicts (create_time) WHERE routine = 1;
  CREATE INDEX ON verdicts (id) WHERE by_schedule = 0;
  CREATE INDEX ON verdicts (id) WHERE by_schedule = 0 AND outcome = 2;
  CREATE TABLE verdict_parts (
    verdict BIGINT NOT NULL REFERENCES verdicts ON DELETE CASCADE,
    number BIGINT NOT NULL,
    part BYTEA NOT NULL,
    PRIMARY KEY (verdict, number)
  );
  CREATE TABLE evidence (
    verdict BIGINT NOT NULL REFERENCES verdicts ON DELETE CASCADE,
    run BIGINT NOT NULL REFERENCES runs,
    PRIMARY KEY (verdict, run)
  );
  CREATE INDEX ON evidence (run);
  CREATE TABLE latest_verdicts (
    node TEXT NOT NULL,
    schedule TEXT NOT NULL,
    suite TEXT NOT NULL,
    verdict BIGINT NOT NULL REFERENCES verdicts,
    outcome BIGINT,
    PRIMARY KEY (node, schedule)
  );
  CREATE INDEX ON latest_verdicts (verdict);
  CREATE TABLE not_passing (
    node TEXT NOT NULL,
    schedule TEXT NOT NULL,
    outcome BIGINT NOT NULL,
    PRIMARY KEY (node, schedule)
  );
  CREATE TABLE live_gates (id BIGSERIAL PRIMARY KEY, open BIGINT NOT NULL, gate BYTEA NOT NULL);
  CREATE TABLE schedules (name TEXT PRIMARY KEY, schedule BYTEA NOT NULL);
  CREATE TABLE scheduled_runs (
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    node TEXT NOT NULL,
    occasion TEXT NOT NULL,
    runs TEXT NOT NULL,
    open BIGINT NOT NULL,
    PRIMARY KEY (schedule, node)
  );
  CREATE TABLE rollouts (id BIGSERIAL PRIMARY KEY, revision BIGINT NOT NULL, rollout BYTEA NOT NULL);
  CREATE TABLE holds (node TEXT PRIMARY KEY, rollout BIGINT NOT NULL REFERENCES rollouts);
  CREATE TABLE webhooks (
    name TEXT PRIMARY KEY,
    delivered BIGINT NOT NULL DEFAULT 0,
    dropped BIGINT NOT NULL DEFAULT 0
  );
  CREATE TABLE events (
    id BIGSERIAL PRIMARY KEY,
    webhook TEXT NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event BYTEA NOT NULL
  );
  CREATE INDEX ON events (webhook, id);
  CREATE TABLE audit (
    id BIGSERIAL PRIMARY KEY,
    time BIGINT NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
  );
)sql",
                                            R"sql(
  ALTER TABLE verdict_parts ADD COLUMN is_compressed BIGINT NOT NULL DEFAULT 0;
)sql"};
static_assert(kFirstPostgresVersion + kPostgresMigrations.size() - 1 == kSchemaVersion);

absl::Status MigrateFrom(int version, PostgresDatabase& database) {
  for (int next = std::max(version + 1, kFirstPostgresVersion); next <= kSchemaVersion; ++next) {
    RETURN_IF_ERROR(database.ExecuteScript(absl::StrReplaceAll(
        kPostgresMigrations[next - kFirstPostgresVersion], {{" TEXT ", R"( TEXT COLLATE "C" )"}})));
  }
  return database.ExecuteScript(
      absl::StrFormat("UPDATE schema_version SET version = %d", kSchemaVersion));
}

}  // namespace

absl::StatusOr<int> SchemaVersionOf(PostgresDatabase& database) {
  constexpr std::string_view kTables =
      "SELECT count(*) FROM pg_tables WHERE schemaname = 'gpugate' AND ? IN ('', tablename)";
  ASSIGN_OR_RETURN(const int tables, database.QueryInt(kTables, {std::string_view()}));
  ASSIGN_OR_RETURN(const int has_version,
                   database.QueryInt(kTables, {std::string_view("schema_version")}));
  if (tables == 0) return 0;
  if (has_version == 0)
    return absl::FailedPreconditionError(
        database.name() +
        " has a schema \"gpugate\" that is not gpugate's; choose another database");
  ASSIGN_OR_RETURN(const int version, database.QueryInt("SELECT version FROM schema_version"));
  if (version <= kSchemaVersion) return version;
  return absl::FailedPreconditionError(
      absl::StrFormat("%s has schema version %d, and this gpugate reads up to %d; upgrade gpugate",
                      database.name(), version, kSchemaVersion));
}

absl::Status CreateSchema(PostgresDatabase& database) { return MigrateFrom(0, database); }

absl::Status PrepareSchema(PostgresDatabase& database) {
  ASSIGN_OR_RETURN(const int version, SchemaVersionOf(database));
  if (version == kSchemaVersion) return absl::OkStatus();
  return database.Transact(Database::Access::kWrite,
                           [&] { return MigrateFrom(version, database); });
}

}  // namespace gpugate
