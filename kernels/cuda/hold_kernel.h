#ifndef GPUGATE_KERNELS_CUDA_HOLD_KERNEL_H_
#define GPUGATE_KERNELS_CUDA_HOLD_KERNEL_H_

#include <cuda_runtime_api.h>

namespace gpugate {

// Keeps `stream` waiting until the host sets `*released`, which is in pinned memory. It gives up
// after about 50 ms, as it must if launches block.
cudaError_t LaunchHold(const volatile int* released, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_HOLD_KERNEL_H_
