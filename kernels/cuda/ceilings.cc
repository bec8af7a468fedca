#include "kernels/cuda/ceilings.h"

#include <algorithm>
#include <array>

namespace gpugate {
namespace {

// Multiply-adds that one multiprocessor starts in a cycle, by Ceiling from kFp16 on. GeForce cards
// reach half of the tensor figures when they sum in fp32.
struct Architecture {
  int number;
  std::array<int, 7> rates;
};

constexpr std::array<Architecture, 8> kArchitectures = {{
    {70, {128, 64, 32, 32, 0, 512, 0}},
    {75, {128, 64, 2, 2, 0, 512, 1024}},
    {80, {256, 64, 32, 64, 512, 1024, 2048}},
    {86, {128, 128, 2, 2, 256, 512, 1024}},
    {89, {128, 128, 2, 2, 256, 512, 1024}},
    {90, {256, 128, 64, 128, 1024, 2048, 4096}},
    {100, {0, 128, 64, 64, 2048, 4096, 8192}},
    {120, {128, 128, 2, 2, 256, 512, 1024}},
}};

}  // namespace

double HeightOf(Ceiling ceiling, const DeviceFacts& facts) {
  if (ceiling == Ceiling::kNone) return 0;
  // Two transfers a cycle, or two operations in a multiply-add.
  constexpr double kTwiceAKilohertz = 2e3;
  if (ceiling == Ceiling::kMemory) {
    return kTwiceAKilohertz * facts.memory_clock_khz * facts.memory_bus_bits / 8;
  }
  const auto* known = std::ranges::find(kArchitectures, facts.architecture, &Architecture::number);
  if (known == kArchitectures.end()) return 0;
  const int rate = known->rates[static_cast<int>(ceiling) - static_cast<int>(Ceiling::kFp16)];
  return kTwiceAKilohertz * facts.top_clock_khz * facts.multiprocessors * rate;
}

}  // namespace gpugate
