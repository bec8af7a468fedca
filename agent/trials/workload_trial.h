#ifndef GPUGATE_AGENT_TRIALS_WORKLOAD_TRIAL_H_
#define GPUGATE_AGENT_TRIALS_WORKLOAD_TRIAL_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/gpu_monitor.h"
#include "agent/trials/own_libraries.h"
#include "agent/trials/runner_process.h"
#include "agent/trials/workload_config.h"

namespace gpugate {

// One run of a workload on this node.
struct WorkloadLaunch {
  WorkloadConfig config;
  RunnerOptions options;  // Of the stack.
  OwnLibraries libraries;
  std::vector<std::string> secret_paths;
  std::vector<Environment> processes;  // What each has that the others lack.
  std::vector<std::string> gpus;       // The UUIDs of the whole GPUs that they may use.
};

// Starts the processes, watches their GPU memory, and gives their results as one. A workload that
// fails has a failed wall time and nothing else. The only error is Cancelled, or that nothing could
// be started.
absl::StatusOr<runner::v1::WorkloadResult> RunWorkload(const WorkloadLaunch& launch,
                                                       GpuMonitor& monitor);

// The variables that torchrun sets, for each of a node's `local_ranks`. `master` is HOST:PORT.
std::vector<Environment> RankEnvironments(const std::string& master, int first_rank,
                                          int local_ranks, int ranks);

// `host`, with a port that is free on this machine now.
absl::StatusOr<std::string> ChooseMasterAddress(const std::string& host);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_WORKLOAD_TRIAL_H_
