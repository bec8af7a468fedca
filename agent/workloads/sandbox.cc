#include "agent/workloads/sandbox.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <set>

namespace gpugate {
namespace {

namespace fs = std::filesystem;

// From linux/landlock.h, which is newer than the headers that gpugate is built with.
constexpr int kCreateRuleset = 444;
constexpr int kAddRule = 445;
constexpr int kRestrictSelf = 446;
constexpr unsigned kAskForVersion = 1;
constexpr int kPathBeneath = 1;
constexpr uint64_t kReadFile = uint64_t{1} << 2U;
constexpr uint64_t kMoveBetweenFolders = uint64_t{1} << 13U;  // From version 2.

struct [[gnu::packed]] PathBeneath {
  uint64_t allowed_access;
  int32_t parent_fd;
};

// What cannot be opened or allowed stays unreadable.
void Allow(const UniqueFd& rules, const fs::directory_entry& entry, uint64_t rights) {
  std::error_code ignored;
  if (entry.is_symlink(ignored)) return;
  const UniqueFd file(open(entry.path().c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  const PathBeneath rule = {.allowed_access = entry.is_directory(ignored) ? rights : kReadFile,
                            .parent_fd = file.get()};
  syscall(kAddRule, rules.get(), kPathBeneath, &rule, 0);
}

}  // namespace

// Landlock can only allow, so this allows everything that lies beside the way down to a secret.
absl::StatusOr<UniqueFd> PrepareSandbox(const std::vector<std::string>& secret_paths) {
  if (secret_paths.empty()) return UniqueFd();
  const uint64_t rights = syscall(kCreateRuleset, nullptr, 0, kAskForVersion) >= 2
                              ? kReadFile | kMoveBetweenFolders
                              : kReadFile;
  UniqueFd rules(static_cast<int>(syscall(kCreateRuleset, &rights, sizeof(rights), 0)));
  if (!rules.valid()) {
    return absl::FailedPreconditionError(
        "this kernel has no Landlock, so the workload could read the agent's credentials; run "
        "gpugate-workload "
        "--listen as another user, and give the workload its socket");
  }
  std::set<fs::path> secrets;
  std::set<fs::path> above;
  std::error_code error;
  for (const std::string& given : secret_paths) {
    fs::path path = *secrets.insert(fs::weakly_canonical(given, error)).first;
    if (error) return absl::ErrnoToStatus(error.value(), "cannot find " + given);
    while (path.has_relative_path()) above.insert(path = path.parent_path());
  }
  for (const fs::path& folder : above) {
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (!secrets.contains(entry->path()) && !above.contains(entry->path()))
        Allow(rules, *entry, rights);
    }
  }
  return rules;
}

bool EnterSandbox(const UniqueFd& rules) {
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(kRestrictSelf, rules.get(), 0) == 0;
}

}  // namespace gpugate
