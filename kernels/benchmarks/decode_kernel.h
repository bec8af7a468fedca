#ifndef GPUGATE_KERNELS_BENCHMARKS_DECODE_KERNEL_H_
#define GPUGATE_KERNELS_BENCHMARKS_DECODE_KERNEL_H_

#include <cuda_runtime_api.h>

namespace gpugate {

// Keeps an activation at -1, 0 or 1, and lets nearly any error in a layer change all later ones.
__host__ __device__ inline int Activate(int sum) { return (((sum % 3) + 3) % 3) - 1; }

// out = Activate(product + residual), on `count` whole numbers in fp16.
cudaError_t LaunchActivate(const void* product, const void* residual, void* out, unsigned count,
                           cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_DECODE_KERNEL_H_
