#include <array>
#include <cmath>

#include "kernels/benchmarks/fma_kernel.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

// Whole waves, whether a multiprocessor holds 4, 6 or 8 blocks.
constexpr int kBlocksPerMultiprocessor = 24;

// A fused multiply-add rounds once, by the standard, so the CPU must agree to the last bit.
absl::Status Verify(const FmaChains& chains, std::span<float> out, cudaStream_t stream) {
  std::array<float, FmaChains::kPeriod> expected = {};
  for (int start = 0; start < FmaChains::kPeriod * FmaChains::kChains; ++start) {
    float value = chains.starts[start];
    for (int step = 0; step < FmaChains::kSteps; ++step) {
      value = std::fma(value, chains.factor, chains.offset);
    }
    expected[start / FmaChains::kChains] += value;
  }
  ASSIGN_OR_RETURN(const std::vector<float> actual, Download(out, stream));
  for (size_t i = 0; i < actual.size(); ++i) {
    const float wanted = expected[i % expected.size()];
    if (actual[i] != wanted) return WrongElement(i, actual[i], wanted);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> Fp32(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const int blocks = device->multiprocessors() * kBlocksPerMultiprocessor;
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(static_cast<size_t>(blocks) *
                                                                 FmaChains::kThreadsPerBlock));
  // So close to -1 that an error in an early step is still there at the end.
  const FmaChains chains = {.starts = {.seed = harness.seed(), .bits = 24},
                            .factor = -0.99997F,
                            .offset = RandomFloat(harness.seed() + 1, 0, 24)};
  return harness.Measure({
      .samples = 6,
      .work = 2 * out.size() * FmaChains::kChains * FmaChains::kSteps,
      .output = {.bytes = out.bytes()},
      .call =
          [&] { return CudaStatus(LaunchFmaChains(chains, blocks, out.data(), stream), "fma"); },
      .verify = [&] { return Verify(chains, out.span(), stream); },
  });
}

}  // namespace

std::vector<Benchmark> FmaBenchmarks() {
  return {{.name = "fma/fp32",
           .description = "Fused multiply-adds in registers",
           .unit = "FLOP/s",
           .noise = kGpuBoundRate,
           .run = Fp32}};
}

}  // namespace gpugate
