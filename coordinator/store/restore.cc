#include "coordinator/store/restore.h"

#include <fcntl.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "coordinator/store/leader_lock.h"
#include "coordinator/store/store.h"
#include "coordinator/store/table_copy.h"

namespace gpugate {
namespace fs = std::filesystem;
namespace {

absl::Status Sync(const fs::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && fsync(file.get()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

absl::StatusOr<std::unique_ptr<PostgresDatabase>> TakeServer(const PostgresAddress& server) {
  ASSIGN_OR_RETURN(auto database, TakeLeaderLock(server, "gpugate-copy"),
                   _ << "every coordinator must be stopped, and the server must be up");
  return database;
}

// `make_room` is a statement that does away with the tables that are there.
absl::StatusOr<std::map<std::string, int64_t>> CopyToServer(SqliteDatabase& source,
                                                            PostgresDatabase& server,
                                                            const std::string& make_room) {
  ASSIGN_OR_RETURN(const int version, SchemaVersionOf(server));
  std::map<std::string, int64_t> rows;
  RETURN_IF_ERROR(server.Transact(Database::Access::kWrite, [&]() -> absl::Status {
    if (version != 0) {
      RETURN_IF_ERROR(server.ExecuteScript(make_room));
    }
    RETURN_IF_ERROR(CreateSchema(server));
    ASSIGN_OR_RETURN(rows, CopyTables(source, server, source));
    return absl::OkStatus();
  })) << "nothing was changed";
  return rows;
}

absl::StatusOr<std::string> RestoreToServer(const fs::path& file, const PostgresAddress& address) {
  ASSIGN_OR_RETURN(const auto source, OpenWithSchema(file, {}));
  ASSIGN_OR_RETURN(const auto server, TakeServer(address));
  ASSIGN_OR_RETURN(const int version, SchemaVersionOf(*server));
  const std::string old = "gpugate_replaced_" + RandomId().substr(0, 8);
  RETURN_IF_ERROR(CopyToServer(*source, *server, "ALTER SCHEMA gpugate RENAME TO " + old).status());
  return version == 0 ? "" : "the schema " + old;
}

}  // namespace

absl::StatusOr<std::map<std::string, int64_t>> MigrateDatabase(const fs::path& state_dir,
                                                               const PostgresAddress& server) {
  const fs::path file = state_dir / kDatabaseFile;
  if (std::error_code error; !fs::exists(file, error))
    return absl::NotFoundError(file.string() +
                               " does not exist; give the coordinator's --state-dir");
  ASSIGN_OR_RETURN(const UniqueFd lock, LockStateFolder(state_dir, "coordinator"));
  ASSIGN_OR_RETURN(const auto target, TakeServer(server));
  ASSIGN_OR_RETURN(const int version, SchemaVersionOf(*target));
  // A coordinator that was started on it too soon has made tables, and learnt of nodes.
  ASSIGN_OR_RETURN(
      const int has_data,
      version == 0 ? 0 : target->QueryInt("SELECT 1 FROM runs UNION SELECT 1 FROM audit"));
  if (has_data != 0)
    return absl::FailedPreconditionError(target->name() +
                                         " has a fleet's history already; choose an empty one");
  ASSIGN_OR_RETURN(const auto source, OpenWithSchema(file, {}));
  return CopyToServer(*source, *target, "DROP SCHEMA gpugate CASCADE");
}

absl::StatusOr<std::string> RestoreDatabase(const fs::path& backup, const fs::path& state_dir,
                                            const std::optional<PostgresAddress>& server) {
  ASSIGN_OR_RETURN(const std::string start, ReadFile(backup, /*limit=*/1));
  // SQLite would take it for a new database.
  if (start.empty()) return absl::InvalidArgumentError(backup.string() + " is empty");
  ASSIGN_OR_RETURN(const UniqueFd lock, LockStateFolder(state_dir, "coordinator"));
  const std::string database = state_dir / kDatabaseFile;
  const std::string copy = absl::StrCat(database, ".restoring-", RandomId().substr(0, 8));
  const absl::Cleanup remove_copy = [&] {
    std::error_code ignored;
    for (const char* suffix : {"", "-wal"}) fs::remove(copy + suffix, ignored);
  };
  std::error_code error;
  if (fs::copy_file(backup, copy, error)) {
    fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write, error);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot copy " + backup.string());
  if (const absl::Status opened = OpenWithSchema(copy, {.most_checked = UINT64_MAX}).status();
      !opened.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(backup.string(),
                     " is not a whole backup that this gpugate can read, and nothing was changed"));
  }
  if (server) return RestoreToServer(copy, *server);
  RETURN_IF_ERROR(Sync(copy));

  std::string old;
  if (fs::exists(database, error))
    old = absl::StrCat(database, ".replaced-", RandomId().substr(0, 8));
  // A log that stayed behind would be played into the new database.
  for (const char* suffix : {"-wal", ""}) {
    if (!fs::exists(database + suffix, error)) continue;
    fs::rename(database + suffix, (old.empty() ? copy + ".stray" : old) + suffix, error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot move " + database);
  }
  fs::rename(copy, database, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot write " + database);
  RETURN_IF_ERROR(Sync(state_dir));
  return old;
}

}  // namespace gpugate
