#include "agent/workloads/process_tree.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/files.h"
#include "common/base/mapped_files.h"
#include "common/base/steady_time.h"

namespace gpugate {
namespace {

std::string ReadProcFile(pid_t pid, std::string_view name) {
  return ReadFile(absl::StrCat("/proc/", pid, "/", name)).value_or("");
}

// From /proc/PID/status. Zero if the field is not there.
uint64_t NumberIn(const std::string& status, std::string_view field) {
  const size_t start = status.find(absl::StrCat("\n", field, ":"));
  return start == std::string::npos ? 0
                                    : std::strtoull(&status[start + field.size() + 2], nullptr, 10);
}

}  // namespace

ProcessTree::ProcessTree() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

// A machine may have thousands of processes, so only the new ones are read.
std::set<pid_t> ProcessTree::List() {
  std::map<pid_t, bool> known;
  std::map<pid_t, pid_t> new_parents;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().native(), &pid)) continue;
    known[pid] = is_descendant_.contains(pid) && is_descendant_.at(pid);
    if (!is_descendant_.contains(pid))
      new_parents[pid] = static_cast<pid_t>(NumberIn(ReadProcFile(pid, "status"), "PPid"));
  }
  // Ids wrap round, so a child may come before its parent.
  const auto adopt = [&](const auto& entry) {
    const auto& [pid, parent] = entry;
    if (parent != getpid() && !(known.contains(parent) && known.at(parent))) return false;
    return known[pid] = true;
  };
  while (std::erase_if(new_parents, adopt) > 0) {
  }
  is_descendant_ = std::move(known);
  std::set<pid_t> descendants;
  for (const auto& [pid, is_descendant] : is_descendant_) {
    if (is_descendant) descendants.insert(pid);
  }
  return descendants;
}

void ProcessTree::Look() {
  uint64_t bytes = 0;
  for (const pid_t pid : List()) {
    ever_seen_.insert(pid);
    const std::string status = ReadProcFile(pid, "status");
    bytes += 1024 * NumberIn(status, "VmRSS");
    // Reading its maps holds a process up, so that waits until it has loaded something.
    const uint64_t libraries = NumberIn(status, "VmLib");
    if (std::exchange(library_bytes_[pid], libraries) != libraries)
      mapped_files_.merge(MappedFiles(ReadProcFile(pid, "maps")));
  }
  peak_bytes_ = std::max(peak_bytes_, bytes);
}

bool ProcessTree::Reap(pid_t leader, int& status) {
  bool has_ended = false;
  int ending = 0;
  rusage usage = {};
  for (pid_t pid = 0; (pid = wait4(-1, &ending, WNOHANG, &usage)) > 0;) {
    // The kernel knows one process's peak exactly, however brief it was.
    peak_bytes_ = std::max<uint64_t>(peak_bytes_, 1024 * usage.ru_maxrss);
    if (pid != leader) continue;
    status = ending;
    has_ended = true;
  }
  return has_ended;
}

void ProcessTree::KillAll() {
  // As long as this process has descendants, it has children.
  const auto has_children = [] {
    siginfo_t ignored = {};
    return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  };
  for (const absl::Time deadline = SteadyNow() + absl::Seconds(8);
       has_children() && SteadyNow() < deadline;) {
    is_descendant_.clear();
    for (const pid_t pid : List()) kill(pid, SIGKILL);
    absl::SleepFor(absl::Milliseconds(1));
    int ignored = 0;
    Reap(/*leader=*/0, ignored);
  }
}

}  // namespace gpugate
