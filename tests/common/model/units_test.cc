#include "common/model/units.h"

#include "tests/support/testing.h"

namespace gpugate {
namespace {

TEST(UnitsTest, UnitsAsPeopleTypeThemTellTheirDirection) {
  constexpr v1::Better kHigher = v1::BETTER_HIGHER;
  constexpr v1::Better kLower = v1::BETTER_LOWER;
  const std::vector<std::pair<std::string, Unit>> cases = {
      {"tokens/sec", {"tokens/s", 1, kHigher}},
      {"Tokens per second", {"tokens/s", 1, kHigher}},
      {"samples_per_sec", {"samples/s", 1, kHigher}},
      {"it / s", {"it/s", 1, kHigher}},
      {"images/min", {"images/s", 1.0 / 60, kHigher}},
      {"tokens/sec/GPU", {"tokens/s/gpu", 1, kHigher}},
      {"QPS", {"qps", 1, kHigher}},
      {"GB/sec", {"B/s", 1e9, kHigher}},
      {"GiB/s", {"B/s", 1 << 30, kHigher}},
      {"GBps", {"B/s", 1e9, kHigher}},
      {"Gbps", {"B/s", 1.25e8, kHigher}},
      {"Gb/sec", {"B/s", 1.25e8, kHigher}},
      {"Mbit/s", {"B/s", 1.25e5, kHigher}},
      {"TFLOPS", {"FLOP/s", 1e12, kHigher}},
      {"TFLOPs/s", {"FLOP/s", 1e12, kHigher}},
      {"TFLOPS/GPU", {"FLOP/s/gpu", 1e12, kHigher}},
      {"usec", {"s", 1e-6, kLower}},
      {"µs", {"s", 1e-6, kLower}},
      {"(ms)", {"s", 1e-3, kLower}},
      {"minutes", {"s", 60, kLower}},
      {"ms/token", {"s/token", 1e-3, kLower}},
      {"s/it", {"s/it", 1, kLower}},
      {"MiB", {"B", 1 << 20, kLower}},
      {"bits", {"bits", 1}},
      {"tokens/J", {"tokens/j", 1}},
      {"", {"", 1}},
  };
  for (const auto& [text, expected] : cases) {
    const Unit unit = ParseUnit(text);
    EXPECT_EQ(unit.base, expected.base) << text;
    EXPECT_DOUBLE_EQ(unit.factor, expected.factor) << text;
    EXPECT_EQ(unit.better, expected.better) << text;
    // Or a converted file would read differently.
    EXPECT_EQ(ParseUnit(unit.base).base, unit.base) << text;
    EXPECT_EQ(ParseUnit(unit.base).factor, 1) << text;
  }
  EXPECT_EQ(FormatValue(0.015, "s/token"), "15.00 ms/token");
}

}  // namespace
}  // namespace gpugate
