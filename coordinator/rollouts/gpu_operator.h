#ifndef GPUGATE_COORDINATOR_ROLLOUTS_GPU_OPERATOR_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_GPU_OPERATOR_H_

#include <memory>

#include "coordinator/rollouts/backend.h"
#include "coordinator/rollouts/kubernetes/api.h"

namespace gpugate {

// The back end that has NVIDIA's GPU Operator change drivers, one batch at a time.
std::unique_ptr<Backend> GpuOperatorBackend(std::unique_ptr<kubernetes::Api> api);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_GPU_OPERATOR_H_
