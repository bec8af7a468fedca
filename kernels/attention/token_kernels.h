// Makes and checks the tensors of attention, a sequence at a time.

#ifndef GPUGATE_KERNELS_ATTENTION_TOKEN_KERNELS_H_
#define GPUGATE_KERNELS_ATTENTION_TOKEN_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"
#include "kernels/data/random.h"

namespace gpugate {

// One sequence's part of a tensor of attention. Its heads, and its tokens, repeat those of a small
// array that is laid out by head, token and column.
struct SequenceView {
  TensorView tensor;
  size_t first = 0;  // Element.
  unsigned tokens = 0;
  unsigned heads = 0;
  unsigned first_head = 0;  // Counted over the batch.
  unsigned distinct_heads = 0;
  unsigned distinct_tokens = 0;
};

cudaError_t LaunchRepeat(RandomArray distinct, const SequenceView& to, cudaStream_t stream);

// How a tensor differs from its reference. It starts as zeros.
struct Deviation {
  double squared_errors = 0;
  double squared_sizes = 0;
  Counter worst = 0;     // The bits of the largest error as a float, and below them its element.
  unsigned largest = 0;  // The bits of the reference's largest size, as a float.
};
cudaError_t LaunchAddDeviation(const SequenceView& actual, const double* distinct, Deviation* sum,
                               cudaStream_t stream);

// A key for each query of a sequence, chosen at random from those that it may see.
struct KeyChoice {
  SequenceView queries;
  SequenceView keys;
  bool is_causal = false;
  uint64_t seed = 0;
};

// Makes each query a multiple of its key, whose elements are `keys`.
cudaError_t LaunchAimQueries(const KeyChoice& choice, RandomArray keys, cudaStream_t stream);
// Each row of `out` must be its key's row of `values`.
cudaError_t LaunchCheckChosenValues(const KeyChoice& choice, RandomArray values, TensorView out,
                                    Mismatches* found, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_ATTENTION_TOKEN_KERNELS_H_
