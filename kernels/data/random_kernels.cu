#include <cuda_fp8.h>

#include "kernels/data/device_code.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr int kBlocks = 2048;
constexpr int kThreads = 256;
constexpr size_t kStride = size_t{kBlocks} * kThreads;

__device__ size_t FirstIndex() { return (size_t{blockIdx.x} * kThreads) + threadIdx.x; }

template <typename T>
__global__ void Fill(TensorView out, RandomArray values) {
  for (size_t i = FirstIndex(); i < out.count; i += kStride) {
    reinterpret_cast<T*>(out.data)[i] = static_cast<T>(values[i]);
  }
}

auto* FillFor(ElementType type) {
  switch (type) {
    case ElementType::kFp64:
      return Fill<double>;
    case ElementType::kFp16:
      return Fill<__half>;
    case ElementType::kBf16:
      return Fill<__nv_bfloat16>;
    case ElementType::kFp8:
      return Fill<__nv_fp8_e4m3>;
    case ElementType::kInt8:
      return Fill<int8_t>;
    case ElementType::kInt32:
      return Fill<int32_t>;
    default:
      return Fill<float>;
  }
}

__global__ void FindMismatches(TensorView actual, RandomArray expected, Mismatches* found) {
  for (size_t i = FirstIndex(); i < actual.count; i += kStride) {
    Compare(i, ElementAt(actual, i), expected[i], 0, found);
  }
}

__global__ void SumOfValues(RandomArray values, size_t count, double* sum) {
  double mine = 0;
  for (size_t i = FirstIndex(); i < count; i += kStride) mine += values[i];
  atomicAdd(sum, mine);
}

__global__ void SumOfBits(RandomArray values, size_t count, unsigned* sum) {
  unsigned mine = 0;
  for (size_t i = FirstIndex(); i < count; i += kStride) mine += __float_as_uint(values[i]);
  atomicAdd(sum, mine);
}

}  // namespace

cudaError_t LaunchFill(TensorView out, RandomArray values, cudaStream_t stream) {
  FillFor(out.type)<<<kBlocks, kThreads, 0, stream>>>(out, values);
  return cudaGetLastError();
}

cudaError_t LaunchFindMismatches(TensorView actual, RandomArray expected, Mismatches* found,
                                 cudaStream_t stream) {
  FindMismatches<<<kBlocks, kThreads, 0, stream>>>(actual, expected, found);
  return cudaGetLastError();
}

cudaError_t LaunchSumOfValues(RandomArray values, size_t count, double* sum, cudaStream_t stream) {
  SumOfValues<<<kBlocks, kThreads, 0, stream>>>(values, count, sum);
  return cudaGetLastError();
}

cudaError_t LaunchSumOfBits(RandomArray values, size_t count, unsigned* sum, cudaStream_t stream) {
  SumOfBits<<<kBlocks, kThreads, 0, stream>>>(values, count, sum);
  return cudaGetLastError();
}

}  // namespace gpugate
