#ifndef GPUGATE_KERNELS_DATA_ATTENTION_BATCH_H_
#define GPUGATE_KERNELS_DATA_ATTENTION_BATCH_H_

#include <algorithm>
#include <compare>
#include <cstddef>
#include <numeric>
#include <vector>

namespace gpugate {

// A batch of sequences that attend. Its tensors hold tokens one after another, with no padding, and
// each token's heads side by side.
struct AttentionBatch {
  static constexpr int kWidth = 128;  // Of a head.

  std::vector<int> queries;  // How many each sequence has.
  std::vector<int> keys;
  int heads = 1;
  int key_heads = 1;  // Each serves as many heads of queries.
  bool is_causal = false;

  auto operator<=>(const AttentionBatch&) const = default;

  bool IsRagged() const { return std::ranges::count(keys, keys.front()) < std::ssize(keys); }
  size_t QueryElements() const {
    return std::reduce(queries.begin(), queries.end(), size_t{0}) * heads * kWidth;
  }
  size_t KeyElements() const {
    return std::reduce(keys.begin(), keys.end(), size_t{0}) * key_heads * kWidth;
  }

  // Of the forward pass, without the scores that are masked.
  double Operations() const {
    const double scores = std::inner_product(queries.begin(), queries.end(), keys.begin(), 0.0);
    return (is_causal ? 2 : 4) * scores * heads * kWidth;
  }
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_ATTENTION_BATCH_H_
