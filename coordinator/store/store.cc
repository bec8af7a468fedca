// The part of Store that opens the database and commits changes.

#include "coordinator/store/store.h"

#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "coordinator/store/schema.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

// The file takes its name only once it has a schema, so that an empty one is always damage.
absl::Status CreateDatabase(const std::filesystem::path& file) {
  const std::string draft = file.string() + ".new";
  std::error_code error;
  for (const std::string& stale : {draft, draft + "-wal"}) std::filesystem::remove(stale, error);
  // The log of a database that was moved away would be played into this one, and that database may
  // still need it.
  std::filesystem::rename(file.string() + "-wal", file.string() + "-wal.orphaned", error);
  {
    ASSIGN_OR_RETURN(Database database, Database::Open(draft));
    RETURN_IF_ERROR(PrepareSchema(database, /*most_checked=*/0));
    RETURN_IF_ERROR(database.ExecuteScript("PRAGMA wal_checkpoint(TRUNCATE)"));
  }
  std::filesystem::rename(draft, file, error);
  return absl::ErrnoToStatus(error.value(), "cannot create " + file.string());
}

}  // namespace

struct Store::PendingChange {
  Change change;
  std::optional<absl::Status> outcome;
};

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& file,
                                                   uint64_t most_checked) {
  std::error_code error;
  // SQLite follows a link to a file that is yet to be, and a rename would replace the link.
  const bool is_link = std::filesystem::is_symlink(file, error);
  if (!is_link && !std::filesystem::exists(file, error) && !error) {
    RETURN_IF_ERROR(CreateDatabase(file));
  }
  const bool is_empty = std::filesystem::file_size(file, error) == 0;
  ASSIGN_OR_RETURN(Database database, Database::Open(file));
  if (is_empty) return database.Damaged("it is empty");
  RETURN_IF_ERROR(PrepareSchema(database, most_checked));
  return absl::WrapUnique(new Store(std::move(database)));
}

Store::Store(Database database) : database_(std::move(database)) {}

// A commit waits for the disk. Whoever gets the database next commits every change that has queued
// up meanwhile, so that the wait is shared.
absl::Status Store::Write(Change change) {
  PendingChange mine = {.change = change};
  {
    const absl::MutexLock lock(pending_mutex_);
    pending_.push_back(&mine);
  }
  const absl::MutexLock lock(mutex_);
  if (mine.outcome) return *mine.outcome;
  std::vector<PendingChange*> batch;
  {
    const absl::MutexLock pending_lock(pending_mutex_);
    batch.swap(pending_);
  }
  Database& database = database_;
  const absl::Time start = SteadyNow();
  const absl::Status committed = database.Transact([&]() -> absl::Status {
    for (PendingChange* pending : batch) {
      RETURN_IF_ERROR(database.Execute("SAVEPOINT change", {}));
      absl::Status status = pending->change(database);
      pending->outcome = status;
      // After some errors, such as a full disk, SQLite has rolled everything back.
      if (!status.ok() && !database.Execute("ROLLBACK TO change", {}).ok()) return status;
      RETURN_IF_ERROR(database.Execute("RELEASE change", {}));
    }
    return absl::OkStatus();
  });
  ++(committed.ok() ? stats_.commits : stats_.failed_commits);
  stats_.commit_time += SteadyNow() - start;
  if (!committed.ok()) {
    for (PendingChange* pending : batch) pending->outcome = committed;
    commit_failure_ = committed;
    commit_failure_time_ = start;
  }
  return mine.outcome.value_or(committed);
}

absl::Status Store::RecentCommitFailure() {
  // Longer than an agent waits before it offers its trials again.
  constexpr absl::Duration kRecent = absl::Minutes(1);
  const absl::MutexLock lock(mutex_);
  return SteadyNow() - commit_failure_time_ < kRecent ? commit_failure_ : absl::OkStatus();
}

absl::Status Store::Query(std::string_view sql, Database::Parameters parameters,
                          Database::OnRow on_row) {
  const absl::MutexLock lock(mutex_);
  return database_.Query(sql, parameters, on_row);
}

absl::StatusOr<int> Store::QueryInt(std::string_view sql, Database::Parameters parameters) {
  const absl::MutexLock lock(mutex_);
  return database_.QueryInt(sql, parameters);
}

absl::Status Audit(Database& database, const Actor& actor, std::string_view action,
                   std::string_view detail) {
  constexpr size_t kLongestDetail = 1000;
  if (actor.is_schedule) return absl::OkStatus();
  return database.Execute(
      "INSERT INTO audit (time, who, action, detail) VALUES (?, ?, ?, ?)",
      {absl::ToUnixSeconds(actor.time), actor.name, Printable(action.substr(0, kLongestDetail)),
       Printable(detail.substr(0, kLongestDetail))});
}

}  // namespace gpugate
