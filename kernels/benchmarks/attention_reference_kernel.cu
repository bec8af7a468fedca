#include "kernels/benchmarks/attention_reference_kernel.h"
#include "kernels/data/device_code.h"
#include "kernels/portable/shapes.h"

namespace gpugate {
namespace {

constexpr size_t kWidth = AttentionShape::kWidth;
constexpr size_t kLength = AttentionShape::kLength;
// Weights and outputs are at most one, and each is rounded to fp16's 11 bits.
constexpr double kAllowed = 1.5e-3;

// A block for each query of each head. A thread scores one key of a batch, then sums one column.
__global__ void Check(RandomArray q, RandomArray k, RandomArray v, TensorView out,
                      Mismatches* found) {
  __shared__ float query[kWidth];
  __shared__ float weights[kWidth];
  const size_t head = blockIdx.y * kLength;
  query[threadIdx.x] = q[((head + blockIdx.x) * kWidth) + threadIdx.x];
  float total = 0;
  float sum = 0;
  for (size_t batch = head; batch < head + kLength; batch += kWidth) {
    __syncthreads();
    float score = 0;
    for (size_t i = 0; i < kWidth; ++i) score += query[i] * k[((batch + threadIdx.x) * kWidth) + i];
    weights[threadIdx.x] = expf(score / sqrtf(kWidth));
    __syncthreads();
    for (size_t i = 0; i < kWidth; ++i) {
      total += weights[i];
      sum += weights[i] * v[((batch + i) * kWidth) + threadIdx.x];
    }
  }
  for (size_t row = blockIdx.x; row < kLength; row += kDistinctQueries) {
    const size_t index = ((head + row) * kWidth) + threadIdx.x;
    Compare(index, ElementAt(out, index), sum / total, kAllowed, found);
  }
}

}  // namespace

cudaError_t LaunchAttentionCheck(RandomArray q, RandomArray k, RandomArray v, TensorView out,
                                 Mismatches* found, cudaStream_t stream) {
  Check<<<dim3(kDistinctQueries, AttentionShape::kHeads), kWidth, 0, stream>>>(q, k, v, out, found);
  return cudaGetLastError();
}

}  // namespace gpugate
