#ifndef GPUGATE_KERNELS_BENCHMARKS_PATTERN_KERNELS_H_
#define GPUGATE_KERNELS_BENCHMARKS_PATTERN_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include "kernels/data/mismatches.h"

namespace gpugate {

// A pattern is cheap enough to make at the memory's full speed, and no two of its 64-bit words are
// alike. `~pattern` has every bit of it flipped. `bytes` is a multiple of 4096.
cudaError_t LaunchWritePattern(void* out, size_t bytes, uint64_t pattern, cudaStream_t stream);
cudaError_t LaunchCheckPattern(const void* in, size_t bytes, uint64_t pattern, Mismatches* found,
                               cudaStream_t stream);

// One cycle through all of `count` links, a power of two, in an order that no prefetcher can guess.
__host__ __device__ inline uint32_t NextLink(uint32_t link, uint32_t count) {
  return ((link * 1664525U) + 1013904223U) & (count - 1);
}

cudaError_t LaunchWriteLinks(uint32_t* links, uint32_t count, cudaStream_t stream);
cudaError_t LaunchChase(const uint32_t* links, uint32_t start, int steps, uint32_t* end,
                        cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_PATTERN_KERNELS_H_
