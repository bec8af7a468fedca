#ifndef GPUGATE_COMMON_BASE_FILES_H_
#define GPUGATE_COMMON_BASE_FILES_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/unique_fd.h"

namespace gpugate {

// Reads at most `limit` bytes. Works on /proc and /sys, whose files do not know their size.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     size_t limit = std::string::npos);

// A private file that takes its name only once it is whole and on disk. A crash leaves the old file
// or the new one, never a part.
class DurableFile {
 public:
  static absl::StatusOr<DurableFile> Create(const std::filesystem::path& path);

  DurableFile(DurableFile&&) noexcept = default;
  DurableFile& operator=(DurableFile&&) = delete;
  // Removes what was not committed.
  ~DurableFile();

  absl::Status Append(std::string_view contents);
  absl::Status Commit();

 private:
  explicit DurableFile(std::filesystem::path path);

  std::filesystem::path path_;
  std::filesystem::path partial_;
  UniqueFd file_;
};

absl::Status WriteFileDurably(const std::filesystem::path& path, std::string_view contents);

// Creates a private state folder if there is none, and keeps other processes of the same `role`
// out of it until the descriptor closes.
absl::StatusOr<UniqueFd> LockStateFolder(const std::filesystem::path& folder,
                                         std::string_view role);

// A private folder under the system's temporary one, removed with its contents.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create();

  TemporaryFolder(TemporaryFolder&& other) noexcept;
  TemporaryFolder& operator=(TemporaryFolder&& other) noexcept;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path);

  std::filesystem::path path_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_FILES_H_
