#ifndef GPUGATE_COMMON_BASE_CHILD_PROCESS_H_
#define GPUGATE_COMMON_BASE_CHILD_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/environment.h"
#include "common/base/unique_fd.h"

namespace gpugate {

// A program in a process group of its own, with its output captured. No shell is involved.
// Whatever is left of the group when the program ends is killed. Not thread-safe.
class ChildProcess {
 public:
  struct Options {
    std::vector<std::string> arguments;  // The first is the program's path.
    Environment environment;
    int socket = -1;               // Becomes the child's kRunnerSocket.
    bool separate_errors = false;  // Keep standard error out of Output.
  };

  static absl::StatusOr<std::unique_ptr<ChildProcess>> Spawn(const Options& options);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills the group. Never waits long: a process that is stuck in a driver cannot die.
  ~ChildProcess();

  void Signal(int signal) const;

  // Sends the group SIGTERM, and SIGKILL if any of it outlasts `grace`.
  void Terminate(absl::Duration grace);

  // The status as waitpid gives it, or nothing if the process outlasts `timeout` or the wait is
  // `cancelled`. A status that cannot be had is -1, which is no success.
  std::optional<int> Wait(absl::Duration timeout, const std::function<bool()>& cancelled = {});

  // What it has written so far, or the last `most` bytes of that.
  std::string Output(size_t most = std::string::npos) const;
  std::string Errors() const;

 private:
  ChildProcess() = default;

  pid_t pid_ = 0;
  std::optional<int> status_;
  UniqueFd output_;
  UniqueFd errors_;
};

// While it lives, the programs that this thread starts have `fd` as their standard input, in place
// of /dev/null. A lock on that file thus lasts as long as they do, whatever becomes of this
// process.
class ScopedProgramInput {
 public:
  explicit ScopedProgramInput(int fd);
  ScopedProgramInput(const ScopedProgramInput&) = delete;
  ScopedProgramInput& operator=(const ScopedProgramInput&) = delete;
  ~ScopedProgramInput();
};

struct Invocation {
  std::vector<std::string> arguments;  // The first is a path, as FindProgram gives it.
  absl::Duration timeout;
  bool show_output = false;  // Copy all that it prints to standard error, as it comes.
};

struct Exit {
  int status = 0;  // As Wait gives it.
  std::string output;
  std::string errors;  // With `show_output`, these are in `output`.
};

// Runs a program to its end, in this process's environment. A stop signal does not reach it, since
// half an upgrade is worse than a whole one. DeadlineExceeded once it has outlasted its time-out
// and been ended.
absl::StatusOr<Exit> RunToEnd(const Invocation& invocation);

// Looks on PATH, unless the name has a slash.
absl::StatusOr<std::string> FindProgram(const std::string& name);

// "exited with status 3", "was killed by signal 11 (Segmentation fault)".
std::string DescribeExit(int wait_status);

// The last line that is not blank, made printable.
std::string LastLine(std::string_view output);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_CHILD_PROCESS_H_
