#include <array>
#include <cmath>
#include <type_traits>

#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/fma_kernel.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

// Whole waves, whether a multiprocessor holds 4, 6 or 8 blocks.
constexpr int kBlocksPerMultiprocessor = 24;
constexpr int kStarts = FmaChains::kPeriod * FmaChains::kChains;

template <typename T>
T EndOfChain(const FmaChains& chains, float start) {
  // The product and sum of fp16 numbers this small are exact in a double.
  using Wide = std::conditional_t<sizeof(T) == 2, double, T>;
  auto value = static_cast<T>(start);
  for (int step = 0; step < FmaChains::kSteps; ++step) {
    value = static_cast<T>(std::fma(static_cast<Wide>(value), static_cast<Wide>(chains.factor),
                                    static_cast<Wide>(chains.offset)));
  }
  return value;
}

// A fused multiply-add rounds once, by the standard, so the CPU must agree to the last bit.
template <typename T, typename Sum>
absl::Status Verify(const FmaChains& chains, RandomArray starts, std::span<Sum> out,
                    cudaStream_t stream) {
  std::array<Sum, FmaChains::kPeriod> expected = {};
  for (int start = 0; start < kStarts; ++start) {
    Sum& sum = expected[start / FmaChains::kChains];
    sum += static_cast<Sum>(EndOfChain<T>(chains, starts[start]));
    if constexpr (sizeof(T) == 2) {
      sum += std::abs(static_cast<Sum>(EndOfChain<T>(chains, -starts[start])));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<Sum> actual, Download(out, stream));
  for (size_t i = 0; i < actual.size(); ++i) {
    const Sum wanted = expected[i % expected.size()];
    if (actual[i] != wanted) return WrongElement(i, actual[i], wanted);
  }
  return absl::OkStatus();
}

template <typename T, typename Sum, ElementType kType>
absl::StatusOr<Samples> Measure(Harness& harness) {
  constexpr bool kPairs = kType == ElementType::kFp16;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const size_t blocks = static_cast<size_t>(device->multiprocessors()) * kBlocksPerMultiprocessor;
  ASSIGN_OR_RETURN(const auto out,
                   DeviceBuffer<Sum>::Allocate(blocks * FmaChains::kThreadsPerBlock));
  const RandomArray values = ValuesFor(kType, harness.seed());
  ASSIGN_OR_RETURN(const auto starts, RandomOnDevice(kStarts, values, stream));
  // So close to -1 that an error in an early step is still there at the end.
  const FmaChains chains = {.type = kType,
                            .starts = starts.data(),
                            .factor = kPairs ? 0x1p-11F - 1 : -0.99997F,
                            .offset = ValuesFor(kType, harness.seed() + 1)[0]};
  return harness.Measure({
      .samples = 6,
      .is_hot = true,
      .work = (kPairs ? 4 : 2) * out.size() * FmaChains::kChains * FmaChains::kSteps,
      .output = {.bytes = out.bytes(), .element = kPairs ? ElementType::kFp32 : kType},
      .call =
          [&] { return CudaStatus(LaunchFmaChains(chains, blocks, out.data(), stream), "fma"); },
      .verify = [&] { return Verify<T>(chains, values, out.span(), stream); },
  });
}

Benchmark Fma(const std::string& type, Ceiling ceiling, Benchmark::Run run) {
  return {.name = "fma/" + type,
          .description = "Fused multiply-adds in registers",
          .unit = "FLOP/s",
          .noise = kGpuBoundRate,
          .revision = 2,
          .ceiling = ceiling,
          .allows_preloading = true,
          .run = std::move(run)};
}

}  // namespace

std::vector<Benchmark> FmaBenchmarks() {
  return {Fma("fp32", Ceiling::kFp32, Measure<float, float, ElementType::kFp32>),
          Fma("fp16", Ceiling::kFp16, Measure<_Float16, float, ElementType::kFp16>),
          Fma("fp64", Ceiling::kFp64, Measure<double, double, ElementType::kFp64>)};
}

}  // namespace gpugate
