#include "common/base/median.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace gpugate {

double Median(std::span<const double> values) {
  absl::InlinedVector<double, 32> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace gpugate
