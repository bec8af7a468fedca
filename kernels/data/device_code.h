// What the kernels that make and check data share. For .cu files only.

#ifndef GPUGATE_KERNELS_DATA_DEVICE_CODE_H_
#define GPUGATE_KERNELS_DATA_DEVICE_CODE_H_

#include <cstdint>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"

namespace gpugate {

inline constexpr int kWarp = 32;

// For the types that benchmarks write.
__device__ inline double ElementAt(const TensorView& tensor, size_t index) {
  switch (tensor.type) {
    case ElementType::kFp64:
      return reinterpret_cast<const double*>(tensor.data)[index];
    case ElementType::kFp16:
      return __half2float(reinterpret_cast<const __half*>(tensor.data)[index]);
    case ElementType::kBf16:
      return __bfloat162float(reinterpret_cast<const __nv_bfloat16*>(tensor.data)[index]);
    case ElementType::kInt32:
      return reinterpret_cast<const int32_t*>(tensor.data)[index];
    default:
      return reinterpret_cast<const float*>(tensor.data)[index];
  }
}

// Every lane gets the sum.
template <typename T>
__device__ T SumOverWarp(T value) {
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
  return value;
}

// Written so that a NaN is never close.
__device__ inline void Compare(size_t index, double actual, double expected, double allowed,
                               Mismatches* found) {
  if (fabs(actual - expected) <= allowed) return;
  if (atomicAdd(&found->count, 1) > 0) return;
  found->index = index;
  found->actual = actual;
  found->expected = expected;
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_DEVICE_CODE_H_
