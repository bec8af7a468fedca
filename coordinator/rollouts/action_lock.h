#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ACTION_LOCK_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ACTION_LOCK_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/base/child_process.h"
#include "common/base/unique_fd.h"

namespace gpugate {

// An empty, locked file that stands for one action. The programs that this thread runs while the
// object lives have it as their standard input, and so keep it locked even if this process dies.
// Whoever is on the same machine can therefore tell whether the action may still be going on.
class ActionLock {
 public:
  enum class State { kHeld, kFree, kUnknown };

  static absl::StatusOr<std::unique_ptr<ActionLock>> Create(const std::filesystem::path& folder,
                                                            const std::string& action);

  // Unknown on any other machine, and once the file has been removed.
  static State Probe(const std::filesystem::path& folder, const std::string& action);

  // For when the action's end is on record.
  static void Remove(const std::filesystem::path& folder, const std::string& action);

  explicit ActionLock(UniqueFd file) : file_(std::move(file)), input_(file_.get()) {}

 private:
  UniqueFd file_;
  ScopedProgramInput input_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ACTION_LOCK_H_
