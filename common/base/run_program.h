#ifndef GPUGATE_COMMON_BASE_RUN_PROGRAM_H_
#define GPUGATE_COMMON_BASE_RUN_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gpugate {

struct Invocation {
  std::vector<std::string> arguments;  // The first is a path, as FindProgram gives it.
  absl::Duration timeout;
  bool show_output = false;  // Copy all that it prints to standard error, as it comes.
};

struct Exit {
  int status = 0;  // As waitpid gives it.
  std::string output;
  std::string errors;  // With `show_output`, these are in `output`.
};

// Looks on PATH, unless the name has a slash.
absl::StatusOr<std::string> FindProgram(const std::string& name);

// Runs a program to its end, in this process's environment and with no shell. A stop signal does
// not reach it, since half an upgrade is worse than a whole one. DeadlineExceeded once it has
// outlasted its time-out and been ended.
absl::StatusOr<Exit> RunToEnd(const Invocation& invocation);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_RUN_PROGRAM_H_
