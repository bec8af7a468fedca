#include <algorithm>
#include <array>

#include "common/model/suites.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/gemm.h"
#include "kernels/benchmarks/memory_kernels.h"
#include "kernels/data/random_data.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

absl::Duration SixthsOfTheSoak(const Harness& harness, int sixths) {
  const int seconds = harness.iterations().soak_seconds;
  return absl::Seconds(seconds > 0 ? seconds : kDefaultSoakSeconds) * sixths / 6;
}

// Two products take turns. The first result of each is verified as any product's is, and cuBLASLt
// must then give the same bits every time.
absl::StatusOr<Samples> SustainProducts(Harness& harness, int sixths, bool is_pulsed) {
  constexpr unsigned kOrder = 8192;
  // Deep sums keep the comparisons to a fortieth of the time.
  constexpr unsigned kDepth = 16384;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  const Product product =
      device->architecture() >= 80
          ? MatrixProduct(kOrder, kOrder, kDepth, ElementType::kBf16, kBf16Rounding)
          : MatrixProduct(kOrder, kOrder, kDepth, ElementType::kFp16, kFp16Rounding);
  ASSIGN_OR_RETURN(const Matmul matmul, Matmul::Plan(MatmulFor(product)));
  std::vector<Problem> problems;
  for (const uint64_t variant : {0, 1}) {
    ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, product, variant));
    RETURN_IF_ERROR(problem.Enqueue(matmul));
    RETURN_IF_ERROR(problem.Verify());
    problems.push_back(std::move(problem));
  }
  ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(product.output, size_t{kOrder} * kOrder));
  return harness.Sustain({
      .length = SixthsOfTheSoak(harness, sixths),
      .is_pulsed = is_pulsed,
      .work = product.Operations(),
      .call =
          [&](size_t call) {
            const Problem& problem = problems[call % 2];
            return matmul.Enqueue(problem.a().data(), problem.b().data(), out.data(),
                                  problem.stream());
          },
      .output = [&](size_t /*call*/) { return OutputOf(out); },
      .expected = [&](size_t call) { return problems[call % 2].c().data(); },
  });
}

// Two arrays take turns to be copied to each of an odd number of blocks, so every block changes
// each time round.
absl::StatusOr<Samples> SustainCopies(Harness& harness) {
  constexpr size_t kMostBytes = 128 * kGiB;
  ASSIGN_OR_RETURN(const size_t divisor, harness.DivisorToFit(kMostBytes));
  const size_t bytes = std::min(kGiB, kMostBytes / divisor / 4);
  const size_t blocks = (kMostBytes / divisor / bytes) - 3;
  const size_t count = bytes / sizeof(float);
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const auto values_of = [&](size_t source) {
    return RandomArray{.seed = harness.seed() + source, .bits = 24};
  };
  std::array<DeviceBuffer<float>, 2> sources;
  for (size_t source = 0; source < sources.size(); ++source) {
    ASSIGN_OR_RETURN(sources[source], RandomOnDevice(count, values_of(source), stream));
  }
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(blocks * count));
  const auto block_of = [&](size_t call) {
    return out.span().subspan(call % blocks * count, count);
  };
  ASSIGN_OR_RETURN(
      Samples samples,
      harness.Sustain({
          .length = SixthsOfTheSoak(harness, 1),
          .work = 2.0 * static_cast<double>(bytes),
          .call =
              [&](size_t call) {
                return CudaStatus(
                    LaunchCopy(sources[call % 2].data(), block_of(call).data(), count, stream),
                    "copy");
              },
          .output =
              [&](size_t call) { return Output{.bytes = std::as_writable_bytes(block_of(call))}; },
          .expected = [&](size_t call) { return sources[call % 2].data(); },
      }));
  // A bit that flipped in a source would have been copied faithfully.
  for (size_t source = 0; source < sources.size(); ++source)
    RETURN_IF_ERROR(VerifyOnDevice(sources[source].span(), values_of(source), stream));
  return samples;
}

}  // namespace

std::vector<Benchmark> SoakBenchmarks() {
  return {
      {.name = "soak/tensor",
       .description = "16-bit products without a pause, for two thirds of the soak",
       .unit = "FLOP/s",
       .noise = kGpuBoundRate,
       .component = "cublas",
       .ceiling = Ceiling::kTensor16,
       .opt_in = true,
       .needs_whole_gpu = true,
       .run = [](Harness& harness) { return SustainProducts(harness, 4, /*is_pulsed=*/false); }},
      {.name = "soak/memory",
       .description = "Copies over up to half of the memory, for a sixth of the soak",
       .unit = "B/s",
       .noise = kGpuBoundRate,
       .ceiling = Ceiling::kMemory,
       .opt_in = true,
       .needs_whole_gpu = true,
       .run = SustainCopies},
      {.name = "soak/pulse",
       .description = "Those products, on and off twice a second on all GPUs at once, for a sixth",
       .unit = "FLOP/s",
       .noise = kSteppingRate,
       .component = "cublas",
       .ceiling = Ceiling::kTensor16,
       .opt_in = true,
       .needs_whole_gpu = true,
       .run = [](Harness& harness) { return SustainProducts(harness, 1, /*is_pulsed=*/true); }},
  };
}

}  // namespace gpugate
