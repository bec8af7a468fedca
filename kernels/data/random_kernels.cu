#include <cuda_bf16.h>

#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr int kBlocks = 2048;
constexpr int kThreads = 256;
constexpr size_t kStride = size_t{kBlocks} * kThreads;

__device__ size_t FirstIndex() { return (size_t{blockIdx.x} * kThreads) + threadIdx.x; }

template <typename T>
__global__ void Fill(T* out, size_t count, RandomArray values) {
  for (size_t i = FirstIndex(); i < count; i += kStride) out[i] = static_cast<T>(values[i]);
}

__global__ void FindMismatches(const float* actual, size_t count, RandomArray expected,
                               Mismatches* found) {
  Mismatches mine;
  for (size_t i = FirstIndex(); i < count; i += kStride) {
    if (actual[i] != expected[i]) mine = {.count = mine.count + 1, .last_index = i};
  }
  if (mine.count == 0) return;
  atomicAdd(&found->count, mine.count);
  atomicMax(&found->last_index, mine.last_index);
}

__global__ void SumOfBits(RandomArray values, size_t count, unsigned* sum) {
  unsigned mine = 0;
  for (size_t i = FirstIndex(); i < count; i += kStride) mine += __float_as_uint(values[i]);
  atomicAdd(sum, mine);
}

}  // namespace

cudaError_t LaunchFill(float* out, size_t count, RandomArray values, cudaStream_t stream) {
  Fill<<<kBlocks, kThreads, 0, stream>>>(out, count, values);
  return cudaGetLastError();
}

cudaError_t LaunchFillBf16(void* out, size_t count, RandomArray values, cudaStream_t stream) {
  Fill<<<kBlocks, kThreads, 0, stream>>>(static_cast<__nv_bfloat16*>(out), count, values);
  return cudaGetLastError();
}

cudaError_t LaunchFindMismatches(const float* actual, size_t count, RandomArray expected,
                                 Mismatches* found, cudaStream_t stream) {
  FindMismatches<<<kBlocks, kThreads, 0, stream>>>(actual, count, expected, found);
  return cudaGetLastError();
}

cudaError_t LaunchSumOfBits(RandomArray values, size_t count, unsigned* sum, cudaStream_t stream) {
  SumOfBits<<<kBlocks, kThreads, 0, stream>>>(values, count, sum);
  return cudaGetLastError();
}

}  // namespace gpugate
