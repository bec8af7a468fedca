#include "coordinator/rollouts/action_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/ascii.h"

namespace gpugate {
namespace {

// The id comes from the coordinator, and must not name any other file.
std::filesystem::path LockFileOf(const std::filesystem::path& folder, const std::string& action) {
  if (!std::ranges::all_of(action, absl::ascii_isxdigit)) return {};
  return folder / ("gpugate-action-" + action + ".lock");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ActionLock>> ActionLock::Create(const std::filesystem::path& folder,
                                                               const std::string& action) {
  const std::filesystem::path path = LockFileOf(folder, action);
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
  if (!file.valid() || flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::ErrnoToStatus(errno, "cannot lock " + path.string());
  }
  return std::make_unique<ActionLock>(std::move(file));
}

ActionLock::State ActionLock::Probe(const std::filesystem::path& folder,
                                    const std::string& action) {
  const UniqueFd file(
      open(LockFileOf(folder, action).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return State::kUnknown;
  if (flock(file.get(), LOCK_SH | LOCK_NB) == 0) return State::kFree;
  return errno == EWOULDBLOCK ? State::kHeld : State::kUnknown;
}

void ActionLock::Remove(const std::filesystem::path& folder, const std::string& action) {
  unlink(LockFileOf(folder, action).c_str());
}

}  // namespace gpugate
