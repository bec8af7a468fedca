#include "common/base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gpugate {
namespace fs = std::filesystem;
namespace {

absl::Status FileError(std::string_view action, const fs::path& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.string()));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError("read", path);
  std::string contents;
  std::array<char, 65536> buffer;
  while (contents.size() < limit) {
    const size_t wanted = std::min(buffer.size(), limit - contents.size());
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), wanted));
    if (count < 0) return FileError("read", path);
    if (count == 0) break;
    contents.append(buffer.data(), count);
  }
  return contents;
}

absl::StatusOr<DurableFile> DurableFile::Create(const fs::path& path) {
  DurableFile durable(path);
  // Never through a link that somebody has left there.
  unlink(durable.partial_.c_str());
  durable.file_ =
      UniqueFd(open(durable.partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!durable.file_.valid()) return FileError("write", path);
  return durable;
}

DurableFile::DurableFile(fs::path path)
    : path_(std::move(path)), partial_(path_.string() + ".partial") {}

DurableFile::~DurableFile() {
  if (file_.valid()) unlink(partial_.c_str());
}

absl::Status DurableFile::Append(std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file_.get(), contents.data(), contents.size()));
    if (count < 0) return FileError("write", path_);
    contents.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status DurableFile::Commit() {
  if (fsync(file_.get()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) {
    return FileError("write", path_);
  }
  file_ = UniqueFd();
  // The new name is durable only once its folder is.
  const UniqueFd folder(open((path_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (!folder.valid() || fsync(folder.get()) != 0) return FileError("write", path_);
  return absl::OkStatus();
}

absl::Status WriteFileDurably(const fs::path& path, std::string_view contents) {
  ASSIGN_OR_RETURN(DurableFile file, DurableFile::Create(path));
  RETURN_IF_ERROR(file.Append(contents));
  return file.Commit();
}

absl::StatusOr<UniqueFd> LockStateFolder(const fs::path& folder, std::string_view role) {
  const auto unwritable = [&](const std::error_code& error) {
    return absl::FailedPreconditionError(absl::StrCat("cannot write to the state folder ",
                                                      folder.string(), ": ", error.message(),
                                                      "; choose another with --state-dir"));
  };
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) return unwritable(error);

  const fs::path path = folder / absl::StrCat(role, ".lock");
  UniqueFd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.valid()) return unwritable({errno, std::generic_category()});
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return FileError("lock", path);
    return absl::FailedPreconditionError(
        absl::StrCat("another gpugate process is using the state folder ", folder.string(),
                     "; wait for it, or choose another with --state-dir"));
  }
  return lock;
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) return absl::ErrnoToStatus(error.value(), "TMPDIR is not a usable folder");
  std::string path = parent / "gpugate-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return FileError("create a folder in", parent);
  return TemporaryFolder(path);
}

TemporaryFolder::TemporaryFolder(fs::path path) : path_(std::move(path)) {}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept
    : path_(std::exchange(other.path_, {})) {}

TemporaryFolder& TemporaryFolder::operator=(TemporaryFolder&& other) noexcept {
  path_.swap(other.path_);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace gpugate
