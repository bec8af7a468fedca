#include "common/base/median.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace gpugate {

double Median(std::span<const double> values) {
  absl::InlinedVector<double, 32> copy(values.begin(), values.end());
  const std::span all(copy);
  const auto middle = all.begin() + (std::ssize(all) / 2);
  std::ranges::nth_element(all, middle);
  return all.size() % 2 == 1 ? *middle : (*std::max_element(all.begin(), middle) + *middle) / 2;
}

}  // namespace gpugate
