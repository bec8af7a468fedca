// The part of Store that opens the database, commits changes and lends connections to readers.

#include "coordinator/store/store.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "coordinator/store/leader_lock.h"
#include "coordinator/store/statements.h"

namespace gpugate {
namespace {

constexpr int kMostReaders = 8;

}  // namespace

struct Store::PendingChange {
  Change change;
  std::optional<absl::Status> outcome;
};

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& file,
                                                   const SqliteOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> writer, OpenWithSchema(file, options));
  return absl::WrapUnique(new Store(
      std::move(writer),
      [file = std::filesystem::absolute(file)]() -> absl::StatusOr<std::unique_ptr<Database>> {
        ASSIGN_OR_RETURN(std::unique_ptr<Database> reader, SqliteDatabase::Open(file));
        RETURN_IF_ERROR(
            reader->ExecuteScript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY"));
        return reader;
      }));
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const PostgresAddress& address) {
  ASSIGN_OR_RETURN(std::unique_ptr<PostgresDatabase> writer,
                   TakeLeaderLock(address, std::string(kCoordinatorSession)));
  RETURN_IF_ERROR(PrepareSchema(*writer));
  ASSIGN_OR_RETURN(const int session, writer->QueryInt("SELECT pg_backend_pid()"));
  auto store = absl::WrapUnique(
      new Store(std::move(writer), [address]() -> absl::StatusOr<std::unique_ptr<Database>> {
        ASSIGN_OR_RETURN(std::unique_ptr<Database> reader,
                         PostgresDatabase::Connect(address, "gpugate-reader"));
        RETURN_IF_ERROR(reader->ExecuteScript("SET default_transaction_read_only = on"));
        return reader;
      }));
  store->writer_session_ = session;
  return store;
}

Store::Store(std::unique_ptr<Database> writer, OpenReader open_reader)
    : writer_(std::move(writer)), open_reader_(std::move(open_reader)) {}

absl::Status Store::NoteIfLost(absl::Status status) {
  const absl::MutexLock lock(mutex_);
  if (absl::IsUnavailable(status)) lost_.Update(status);
  return status;
}

absl::Status Store::ConfirmLeadership() {
  if (writer_mutex_.try_lock()) {
    const absl::Cleanup unlock = [this]()
                                     ABSL_NO_THREAD_SAFETY_ANALYSIS { writer_mutex_.unlock(); };
    RETURN_IF_ERROR(NoteIfLost(writer_->Execute("SELECT 1", {})));
  } else {
    // A long change must not be taken for a dead connection.
    RETURN_IF_ERROR(WithReader(
        [this](Database& database) -> absl::Status {
          ASSIGN_OR_RETURN(const std::optional<LockHolder> holder, FindLockHolder(database));
          if (holder && holder->session == writer_session_) return absl::OkStatus();
          return absl::UnavailableError("the database has ended this coordinator's session");
        },
        /*has_begun=*/false));
  }
  const absl::MutexLock lock(mutex_);
  return lost_;
}

absl::Status Store::AnnounceToOthers(std::string_view notice) {
  return Write([&](Database& database) { return Announce(database, notice); });
}

// A commit waits for the disk. Whoever gets the database next commits every change that has queued
// up meanwhile, so that the wait is shared.
absl::Status Store::Write(Change change) {
  PendingChange mine = {.change = change};
  {
    const absl::MutexLock lock(mutex_);
    RETURN_IF_ERROR(lost_);
    pending_.push_back(&mine);
  }
  const absl::MutexLock writing(writer_mutex_);
  if (mine.outcome) return *mine.outcome;
  std::vector<PendingChange*> batch;
  {
    const absl::MutexLock lock(mutex_);
    batch.swap(pending_);
  }
  Database& database = *writer_;
  const absl::Time start = SteadyNow();
  const absl::Status committed =
      NoteIfLost(database.Transact(Database::Access::kWrite, [&]() -> absl::Status {
        for (PendingChange* pending : batch) {
          RETURN_IF_ERROR(database.Execute("SAVEPOINT change", {}));
          absl::Status status = pending->change(database);
          pending->outcome = status;
          // After some errors, such as a full disk, SQLite has rolled everything back.
          if (!status.ok() && !database.Execute("ROLLBACK TO change", {}).ok()) return status;
          RETURN_IF_ERROR(database.Execute("RELEASE change", {}));
        }
        return absl::OkStatus();
      }));
  const absl::MutexLock lock(mutex_);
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

absl::Status Store::WithReader(Change use, const bool& has_begun) {
  std::unique_ptr<Database> reader;
  {
    const auto has_room = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return busy_readers_ < kMostReaders;
    };
    const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
    RETURN_IF_ERROR(lost_);
    ++busy_readers_;
    if (!idle_readers_.empty()) {
      reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
    }
  }
  const absl::Cleanup give_back = [&] {
    const absl::MutexLock lock(mutex_);
    --busy_readers_;
    if (reader != nullptr) idle_readers_.push_back(std::move(reader));
  };
  if (reader != nullptr) {
    absl::Status status = use(*reader);
    if (!absl::IsUnavailable(status) || has_begun) return NoteIfLost(std::move(status));
  }
  absl::StatusOr<std::unique_ptr<Database>> fresh = open_reader_();
  RETURN_IF_ERROR(NoteIfLost(fresh.status()));
  reader = *std::move(fresh);
  return NoteIfLost(use(*reader));
}

absl::Status Store::Read(Change read) {
  bool has_begun = false;
  return WithReader(
      [&](Database& database) {
        return database.Transact(Database::Access::kRead, [&] {
          has_begun = true;
          return read(database);
        });
      },
      has_begun);
}

absl::Status Store::Query(std::string_view sql, Database::Parameters parameters,
                          Database::OnRow on_row) {
  bool has_begun = false;
  return WithReader(
      [&](Database& database) {
        return database.Query(sql, parameters, [&](const Database::Row& row) {
          has_begun = true;
          return on_row(row);
        });
      },
      has_begun);
}

absl::StatusOr<int> Store::QueryInt(std::string_view sql, Database::Parameters parameters) {
  int value = 0;
  RETURN_IF_ERROR(Query(sql, parameters, [&](const Database::Row& row) {
    value = row.Int(0);
    return absl::OkStatus();
  }));
  return value;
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
