// Kernels of a single thread, for timing everything but the arithmetic.

#ifndef GPUGATE_KERNELS_BENCHMARKS_LATENCY_KERNELS_H_
#define GPUGATE_KERNELS_BENCHMARKS_LATENCY_KERNELS_H_

#include <cstdint>

#include <cuda_runtime_api.h>

namespace gpugate {

cudaError_t LaunchStore(float value, float* out, cudaStream_t stream);

// Xorshift: no step can start before the one before it ends, and no compiler can skip ahead.
__host__ __device__ inline uint32_t Churn(uint32_t state, int steps) {
  for (int step = 0; step < steps; ++step) {
    state ^= state << 13U;
    state ^= state >> 17U;
    state ^= state << 5U;
  }
  return state;
}

cudaError_t LaunchChurn(uint32_t state, int steps, uint32_t* out, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_LATENCY_KERNELS_H_
