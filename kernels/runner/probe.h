#ifndef GPUGATE_KERNELS_RUNNER_PROBE_H_
#define GPUGATE_KERNELS_RUNNER_PROBE_H_

#include "gpugate/runner/v1/runner.pb.h"

namespace gpugate {

// Starts the driver and loads every library under test. A broken stack is an answer, not an error.
runner::v1::Machine Probe();

// The versions and paths of the libraries under test that this process has loaded so far.
v1::Stack LoadedLibraries();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_PROBE_H_
