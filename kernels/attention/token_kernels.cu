#include "kernels/attention/token_kernels.h"
#include "kernels/data/attention_batch.h"
#include "kernels/data/device_code.h"

namespace gpugate {
namespace {

// A block takes one head of one token at a time, and a thread one column.
constexpr unsigned kWidth = AttentionBatch::kWidth;
constexpr unsigned kBlocks = 2048;

__device__ unsigned Rows(const SequenceView& view) { return view.tokens * view.heads; }

__device__ size_t IndexOf(const SequenceView& view, unsigned row) {
  return view.first + (size_t{row} * kWidth) + threadIdx.x;
}

__device__ size_t DistinctIndexOf(const SequenceView& view, unsigned row) {
  const size_t head = (view.first_head + (row % view.heads)) % view.distinct_heads;
  return (((head * view.distinct_tokens) + (row / view.heads % view.distinct_tokens)) * kWidth) +
         threadIdx.x;
}

__device__ size_t ChosenIndex(const KeyChoice& choice, unsigned row) {
  const auto& [queries, keys, is_causal, seed] = choice;
  const unsigned seen = is_causal ? (row / queries.heads) + 1 : keys.tokens;
  const unsigned key = static_cast<unsigned>(RandomBits(seed, queries.first + row)) % seen;
  return IndexOf(keys, (key * keys.heads) + (row % queries.heads / (queries.heads / keys.heads)));
}

__device__ void Store(const TensorView& tensor, size_t index, float value) {
  if (tensor.type == ElementType::kFp16) {
    reinterpret_cast<__half*>(tensor.data)[index] = value;
  } else {
    reinterpret_cast<__nv_bfloat16*>(tensor.data)[index] = value;
  }
}

__global__ void Repeat(RandomArray distinct, SequenceView to) {
  for (unsigned row = blockIdx.x; row < Rows(to); row += kBlocks)
    Store(to.tensor, IndexOf(to, row), distinct[DistinctIndexOf(to, row)]);
}

// As bits, a NaN is the largest error of all.
__global__ void AddDeviation(SequenceView actual, const double* distinct, Deviation* sum) {
  Deviation own;
  for (unsigned row = blockIdx.x; row < Rows(actual); row += kBlocks) {
    const double expected = distinct[DistinctIndexOf(actual, row)];
    const double error = ElementAt(actual.tensor, IndexOf(actual, row)) - expected;
    const Counter bits = __float_as_uint(static_cast<float>(error)) & 0x7fffffffU;
    own.squared_errors += error * error;
    own.squared_sizes += expected * expected;
    own.worst = max(own.worst, (bits << 32U) | IndexOf(actual, row));
    own.largest = max(own.largest, __float_as_uint(static_cast<float>(fabs(expected))));
  }
  if (own.worst > sum->worst) atomicMax(&sum->worst, own.worst);
  if (own.largest > sum->largest) atomicMax(&sum->largest, own.largest);
  own.squared_errors = SumOverWarp(own.squared_errors);
  own.squared_sizes = SumOverWarp(own.squared_sizes);
  if (threadIdx.x % kWarp != 0) return;
  atomicAdd(&sum->squared_errors, own.squared_errors);
  atomicAdd(&sum->squared_sizes, own.squared_sizes);
}

__global__ void AimQueries(KeyChoice choice, RandomArray keys) {
  for (unsigned row = blockIdx.x; row < Rows(choice.queries); row += kBlocks)
    Store(choice.queries.tensor, IndexOf(choice.queries, row), 8 * keys[ChosenIndex(choice, row)]);
}

__global__ void CheckChosenValues(KeyChoice choice, RandomArray values, TensorView out,
                                  Mismatches* found) {
  for (unsigned row = blockIdx.x; row < Rows(choice.queries); row += kBlocks) {
    const size_t index = IndexOf(choice.queries, row);
    Compare(index, ElementAt(out, index), values[ChosenIndex(choice, row)], 0, found);
  }
}

}  // namespace

cudaError_t LaunchRepeat(RandomArray distinct, const SequenceView& to, cudaStream_t stream) {
  Repeat<<<kBlocks, kWidth, 0, stream>>>(distinct, to);
  return cudaGetLastError();
}

cudaError_t LaunchAddDeviation(const SequenceView& actual, const double* distinct, Deviation* sum,
                               cudaStream_t stream) {
  AddDeviation<<<kBlocks, kWidth, 0, stream>>>(actual, distinct, sum);
  return cudaGetLastError();
}

cudaError_t LaunchAimQueries(const KeyChoice& choice, RandomArray keys, cudaStream_t stream) {
  AimQueries<<<kBlocks, kWidth, 0, stream>>>(choice, keys);
  return cudaGetLastError();
}

cudaError_t LaunchCheckChosenValues(const KeyChoice& choice, RandomArray values, TensorView out,
                                    Mismatches* found, cudaStream_t stream) {
  CheckChosenValues<<<kBlocks, kWidth, 0, stream>>>(choice, values, out, found);
  return cudaGetLastError();
}

}  // namespace gpugate
