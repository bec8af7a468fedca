// The part of Store that looks after the database itself.

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/timestamps.h"
#include "coordinator/store/statements.h"
#include "coordinator/store/table_copy.h"

namespace gpugate {

using Row = Database::Row;

absl::StatusOr<Store::Stats> Store::GetStats() {
  Stats stats;
  {
    const absl::MutexLock lock(mutex_);
    stats = stats_;
  }
  RETURN_IF_ERROR(Read([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const int unfinished,
                     database.QueryInt("SELECT count(*) FROM tasks WHERE unfinished"));
    ASSIGN_OR_RETURN(
        stats.queued_tasks,
        database.QueryInt("SELECT count(*) FROM tasks WHERE unfinished AND state = 1"));
    stats.running_tasks = unfinished - stats.queued_tasks;
    ASSIGN_OR_RETURN(stats.bytes, database.SizeInBytes());
    return absl::OkStatus();
  }));
  return stats;
}

absl::StatusOr<v1::ListAuditResponse> Store::ListAudit(int before_id, int limit) {
  v1::ListAuditResponse page;
  RETURN_IF_ERROR(
      Query("SELECT time, who, action, detail, id FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?",
            {before_id, limit}, [&](const Row& row) {
              v1::AuditEntry& entry = *page.add_entries();
              *entry.mutable_time() = ToTimestamp(row.Time(0));
              entry.set_who(row.Text(1));
              entry.set_action(row.Text(2));
              entry.set_detail(row.Text(3));
              if (page.entries_size() == limit) page.set_next_page_token(absl::StrCat(row.Int(4)));
              return absl::OkStatus();
            }));
  return page;
}

absl::Status Store::Backup(const std::filesystem::path& file, const Actor& actor) {
  RETURN_IF_ERROR(Write([&](Database& database) { return Audit(database, actor, "back up", ""); }));
  return Read([&](Database& database) -> absl::Status {
    if (auto* sqlite = dynamic_cast<SqliteDatabase*>(&database)) return sqlite->CopyTo(file);
    ASSIGN_OR_RETURN(const std::unique_ptr<SqliteDatabase> copy, OpenWithSchema(file, {}));
    // Closing it would not say if its log could not be written into it.
    RETURN_IF_ERROR(copy->ExecuteScript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF"));
    return copy->Transact(Database::Access::kWrite,
                          [&] { return CopyTables(database, *copy, *copy).status(); });
  });
}

absl::StatusOr<bool> Store::PruneOneRun(absl::Time cutoff) {
  int run = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    const int64_t seconds = absl::ToUnixSeconds(cutoff);
    RETURN_IF_ERROR(database.Execute(
        "DELETE FROM verdicts WHERE routine = 1 AND create_time < ? "
        "AND NOT EXISTS (SELECT 1 FROM latest_verdicts WHERE verdict = verdicts.id)",
        {seconds}));
    ASSIGN_OR_RETURN(
        run,
        database.QueryInt(
            "SELECT id FROM runs WHERE create_time < ? "
            "AND NOT EXISTS (SELECT 1 FROM baselines WHERE run = runs.id) "
            "AND NOT EXISTS (SELECT 1 FROM evidence WHERE run = runs.id) "
            "AND NOT EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND (unfinished OR runs.id = ("
            "  SELECT max(run) FROM trial_sets JOIN runs AS other ON other.id = run "
            "  WHERE node = tasks.node AND other.recheck = 0))) "
            // The first fault of a node on a stack stands until it is dismissed.
            "AND NOT EXISTS (SELECT 1 FROM tasks JOIN trial_sets AS own USING (run, node) "
            "  WHERE run = runs.id AND dismissal = '' AND failed_results + failed_verdict > 0 "
            "  AND NOT EXISTS (SELECT 1 FROM trial_sets JOIN tasks USING (run, node) "
            "    WHERE node = own.node AND run < own.run AND stack = own.stack AND dismissal = '' "
            "    AND failed_results + failed_verdict > 0)) "
            "ORDER BY id LIMIT 1",
            {seconds}));
    return database.Execute("DELETE FROM runs WHERE id = ?", {run});
  }));
  return run != 0;
}

}  // namespace gpugate
