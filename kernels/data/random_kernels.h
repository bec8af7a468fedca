#ifndef GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_
#define GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_

#include <cstddef>

#include <cuda_runtime_api.h>

#include "kernels/data/random.h"

namespace gpugate {

// `values` must be exact in the type.
cudaError_t LaunchFill(float* out, size_t count, RandomArray values, cudaStream_t stream);
cudaError_t LaunchFillBf16(void* out, size_t count, RandomArray values, cudaStream_t stream);

// The type that CUDA's 64-bit atomics take.
using Counter = unsigned long long;  // NOLINT(google-runtime-int)

struct Mismatches {
  Counter count = 0;
  Counter last_index = 0;
};

// Adds to `found`, which starts as zeros.
cudaError_t LaunchFindMismatches(const float* actual, size_t count, RandomArray expected,
                                 Mismatches* found, cudaStream_t stream);

// Adds the bit patterns of the first `count` values to `sum`, reading no memory.
cudaError_t LaunchSumOfBits(RandomArray values, size_t count, unsigned* sum, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_
