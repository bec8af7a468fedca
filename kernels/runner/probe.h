#ifndef GPUGATE_KERNELS_RUNNER_PROBE_H_
#define GPUGATE_KERNELS_RUNNER_PROBE_H_

#include "gpugate/runner/v1/runner.pb.h"

namespace gpugate {

// Starts the driver and loads every library under test. A broken stack is an answer, not an error.
runner::v1::Machine Probe();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_PROBE_H_
