#ifndef GPUGATE_KERNELS_BENCHMARKS_MEMORY_KERNELS_H_
#define GPUGATE_KERNELS_BENCHMARKS_MEMORY_KERNELS_H_

#include <cstddef>

#include <cuda_runtime_api.h>

namespace gpugate {

// The floats that one block of the read kernel sums. Every `count` below is a multiple of it.
inline constexpr size_t kFloatsPerReadBlock = 16384;

cudaError_t LaunchCopy(const float* in, float* out, size_t count, cudaStream_t stream);

// out = a + scale * b
cudaError_t LaunchTriad(const float* a, const float* b, float scale, float* out, size_t count,
                        cudaStream_t stream);

// Writes the sum of each block's bit patterns. Integer sums are exact in any order.
cudaError_t LaunchRead(const float* in, size_t count, unsigned* block_sums, cudaStream_t stream);

// The same, `passes` times over and past the L1 cache.
cudaError_t LaunchReread(const float* in, size_t count, unsigned passes, unsigned* block_sums,
                         cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_MEMORY_KERNELS_H_
