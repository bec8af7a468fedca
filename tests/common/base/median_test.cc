#include "common/base/median.h"

#include <algorithm>
#include <vector>

#include "tests/support/testing.h"

namespace gpugate {
namespace {

TEST(MedianTest, IsTheSameInEveryOrder) {
  const auto expect = [](std::vector<double> values, double median) {
    do {
      EXPECT_EQ(Median(values), median);
    } while (std::ranges::next_permutation(values).found);
  };
  expect({7}, 7);
  expect({1, 2, 4, 8, 16}, 4);
  expect({1, 2, 4, 8, 16, 32}, 6);
  expect({1, 3, 3, 9}, 3);
}

}  // namespace
}  // namespace gpugate
