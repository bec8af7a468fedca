#include "kernels/runner/recovery.h"

#include "tests/support/testing.h"

namespace gpugate {
namespace {

constexpr size_t kGibibyte = size_t{1} << 30U;
constexpr absl::Time kStart = absl::UnixEpoch();

// An H200 took 0.2 s to wipe 60 GiB.
TEST(RecoveryTest, OutlastsTheWipingOfFreedMemory) {
  Recovery recovery;
  recovery.NoteFreeMemory(70 * kGibibyte, kStart);
  recovery.NoteFreeMemory(10 * kGibibyte, kStart);
  EXPECT_LE(recovery.ends(), kStart);

  recovery.NoteFreeMemory(70 * kGibibyte, kStart);
  // What the next benchmark allocates and does takes nothing off.
  recovery.NoteFreeMemory(60 * kGibibyte, kStart);
  recovery.NoteBurst(absl::Milliseconds(1), kStart);
  EXPECT_GT(recovery.ends(), kStart + absl::Seconds(0.4));
  EXPECT_LT(recovery.ends(), kStart + absl::Seconds(1));
}

TEST(RecoveryTest, TheArraysOfTheQuickSuiteCostNoWait) {
  Recovery recovery;
  recovery.NoteFreeMemory(67 * kGibibyte, kStart);
  recovery.NoteFreeMemory(70 * kGibibyte, kStart);
  EXPECT_LE(recovery.ends(), kStart);
}

TEST(RecoveryTest, HotWorkTakesAThirdOfTheTimeAtMost) {
  Recovery recovery;
  recovery.NoteBurst(absl::Milliseconds(30), kStart + absl::Milliseconds(30));
  EXPECT_EQ(recovery.ends(), kStart + absl::Milliseconds(90));
}

}  // namespace
}  // namespace gpugate
