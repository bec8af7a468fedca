#ifndef GPUGATE_AGENT_WORKLOADS_PROGRAM_RUN_H_
#define GPUGATE_AGENT_WORKLOADS_PROGRAM_RUN_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gpugate {

struct ProgramOptions {
  std::vector<std::string> command;  // Its first word is looked up on PATH.
  absl::Duration timeout;
  std::vector<std::string> secret_paths;
  int agent_socket = -1;  // When it closes, the program is ended.
};

struct ProgramEnd {
  int status = 0;  // As waitpid gives it.
  bool timed_out = false;
  absl::Duration wall_time;
  uint64_t peak_host_bytes = 0;
  std::set<int> process_ids;
  std::set<std::string> mapped_files;
  std::vector<std::string> last_lines;
};

// Runs a program in this process's environment and folder, and passes on each line of either
// stream. None of its processes is left afterwards. Cancelled if the agent has gone, or a stop was
// asked for. The process must have one thread and no other children.
absl::StatusOr<ProgramEnd> RunAndWatch(const ProgramOptions& options,
                                       absl::FunctionRef<void(std::string_view)> on_line);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_PROGRAM_RUN_H_
