#ifndef GPUGATE_KERNELS_CUDA_STAMP_KERNEL_H_
#define GPUGATE_KERNELS_CUDA_STAMP_KERNEL_H_

#include <cstdint>

#include <cuda_runtime_api.h>

namespace gpugate {

// One SM's cycle counter and the GPU's time of day, read together.
struct alignas(16) Stamp {
  int64_t cycles;
  int64_t nanoseconds;
};

// Launches a block for each of `count` stamps. A block writes the stamp of the SM that it lands
// on, so some stamps may be left as they were.
cudaError_t LaunchStamp(Stamp* stamps, int count, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_STAMP_KERNEL_H_
