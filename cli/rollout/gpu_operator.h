#ifndef GPUGATE_CLI_ROLLOUT_GPU_OPERATOR_H_
#define GPUGATE_CLI_ROLLOUT_GPU_OPERATOR_H_

#include <memory>

#include "cli/rollout/backend.h"
#include "cli/rollout/kubernetes/kubectl.h"

namespace gpugate {

// The back end that has NVIDIA's GPU Operator change drivers, one batch at a time.
std::unique_ptr<Backend> GpuOperatorBackend(kubernetes::Kubectl kubectl);

}  // namespace gpugate

#endif  // GPUGATE_CLI_ROLLOUT_GPU_OPERATOR_H_
