#ifndef GPUGATE_AGENT_WORKLOADS_SUPERVISOR_H_
#define GPUGATE_AGENT_WORKLOADS_SUPERVISOR_H_

#include "gpugate/runner/v1/runner.pb.h"

namespace gpugate {

// Runs a workload once. The answer is a WorkloadResult, or a Result if the program failed. It
// changes this process's environment and folder, so a process can do it only once.
runner::v1::Response Supervise(const runner::v1::RunWorkload& request, int agent_socket);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_SUPERVISOR_H_
