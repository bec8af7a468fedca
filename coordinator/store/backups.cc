#include "coordinator/store/backups.h"

#include <fcntl.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {
namespace {

constexpr size_t kChunkBytes = size_t{2} << 20U;
// A caller that gave up must not keep its copy on the disk for ever.
constexpr size_t kMostCopies = 2;

}  // namespace

// Numbers start anywhere, so that no page of a copy from before a restart is taken from a new one.
Backups::Backups(Store& store, const std::filesystem::path& folder)
    : store_(store),
      scratch_(folder / "backup.partial"),
      latest_(absl::Uniform(absl::BitGen(), 0, 1 << 30)) {}

absl::Status Backups::MakeCopy(const Actor& actor) {
  if (copies_.size() >= kMostCopies) copies_.erase(copies_.begin());
  const auto remove = [this] {
    std::error_code ignored;
    std::filesystem::remove(scratch_, ignored);
  };
  remove();
  const absl::Cleanup remove_afterwards = remove;
  RETURN_IF_ERROR(store_.Backup(scratch_, actor));
  UniqueFd copy(open(scratch_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!copy.valid()) return absl::ErrnoToStatus(errno, "cannot read " + scratch_.string());
  copies_[++latest_] = std::move(copy);
  return absl::OkStatus();
}

absl::StatusOr<v1::BackupResponse> Backups::Read(const v1::BackupRequest& request,
                                                 const Actor& actor) {
  const absl::MutexLock lock(mutex_);
  int number = 0;
  off_t offset = 0;
  if (request.page_token().empty()) {
    RETURN_IF_ERROR(MakeCopy(actor));
    number = latest_;
  } else if (const std::pair<std::string, std::string> token =
                 absl::StrSplit(request.page_token(), '/');
             !absl::SimpleAtoi(token.first, &number) || !absl::SimpleAtoi(token.second, &offset) ||
             !copies_.contains(number)) {
    return absl::AbortedError("the coordinator no longer has that copy; back up again");
  }
  std::string data(kChunkBytes, '\0');
  const ssize_t count = pread(copies_.at(number).get(), data.data(), data.size(), offset);
  if (count < 0) return absl::ErrnoToStatus(errno, "cannot read the copy");
  data.resize(count);
  v1::BackupResponse response;
  response.set_data(std::move(data));
  if (count > 0) response.set_next_page_token(absl::StrCat(number, "/", offset + count));
  if (count == 0) copies_.erase(number);
  return response;
}

}  // namespace gpugate
