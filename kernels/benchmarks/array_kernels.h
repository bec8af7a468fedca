// The memory-bound operators of a framework.

#ifndef GPUGATE_KERNELS_BENCHMARKS_ARRAY_KERNELS_H_
#define GPUGATE_KERNELS_BENCHMARKS_ARRAY_KERNELS_H_

#include <cstddef>

#include <cuda_runtime_api.h>

#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"
#include "kernels/data/random.h"

namespace gpugate {

// The floats that one block of the reduction sums. Every size below is a multiple of it.
inline constexpr size_t kFloatsPerSumBlock = 16384;
inline constexpr size_t kSoftmaxRow = 4096;

// In fp32 or fp16.
cudaError_t LaunchAdd(const void* a, const void* b, TensorView out, cudaStream_t stream);

// Blocks sum in fp32, and the total is in fp64.
cudaError_t LaunchSum(const float* in, size_t count, double* total, cudaStream_t stream);

cudaError_t LaunchSoftmax(const float* in, float* out, size_t count, cudaStream_t stream);
cudaError_t LaunchSoftmaxCheck(RandomArray in, TensorView out, Mismatches* found,
                               cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_ARRAY_KERNELS_H_
