#include "coordinator/store/restore.h"

#include <fcntl.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "coordinator/store/store.h"

namespace gpugate {
namespace fs = std::filesystem;
namespace {

absl::Status Sync(const fs::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && fsync(file.get()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace

absl::StatusOr<std::string> RestoreDatabase(const fs::path& backup, const fs::path& state_dir) {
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
  if (const absl::Status opened = Store::Open(copy, /*most_checked=*/UINT64_MAX).status();
      !opened.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(backup.string(),
                     " is not a whole backup that this gpugate can read, and nothing was changed"));
  }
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
