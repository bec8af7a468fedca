#include "kernels/cuda/cycle_counter.h"

#include <vector>

#include "tests/support/testing.h"

namespace gpugate {
namespace {

using Stamps = std::vector<Stamp>;

TEST(CycleCounterTest, AveragesTheMultiprocessorsThatHaveBothStamps) {
  // In 2 ms, the first runs at 1,700 MHz and the second at 1,600.
  const Stamps starts = {{500, 1'000}, {9'000'000, 1'000}, {}, {7, 1'000}};
  const Stamps stops = {{3'400'500, 2'001'000}, {12'200'000, 2'001'000}, {7, 2'001'000}, {}};
  EXPECT_EQ(MegahertzBetween(starts, stops), 1650);
}

TEST(CycleCounterTest, GivesNoClockIfNoTimeIsSeenToPass) {
  EXPECT_EQ(MegahertzBetween(Stamps(2), Stamps(2)), 0);
  EXPECT_EQ(MegahertzBetween(Stamps{{1, 1'000}}, Stamps{{900, 1'000}}), 0);
}

}  // namespace
}  // namespace gpugate
