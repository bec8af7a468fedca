// Benchmarks of memory whose contents are a pattern, because random numbers cost too much to make.

#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/pattern_kernels.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

absl::Status VerifyPattern(std::span<std::byte> bytes, uint64_t pattern, cudaStream_t stream) {
  return VerifyWithKernel("word", stream, [&](Mismatches* found) {
    return LaunchCheckPattern(bytes.data(), bytes.size(), pattern, found, stream);
  });
}

absl::StatusOr<Samples> Write(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(1, 2 * kGiB));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<std::byte>::Allocate(bytes));
  return harness.Measure({
      .calls_per_sample = 3,
      .work = bytes,
      .output = {.bytes = out.bytes()},
      .call =
          [&] {
            return CudaStatus(LaunchWritePattern(out.data(), bytes, harness.seed(), stream),
                              "write");
          },
      .verify = [&] { return VerifyPattern(out.bytes(), harness.seed(), stream); },
  });
}

// Every bit is written and read back as a zero and as a one.
absl::StatusOr<Samples> BitPatterns(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_CUDA_ERROR(cudaMemGetInfo(&free, &total));
  const size_t bytes = free / 10 * 8 / kMiB * kMiB;
  ASSIGN_OR_RETURN(const auto memory, DeviceBuffer<std::byte>::Allocate(bytes));
  ASSIGN_OR_RETURN(const auto tally, DeviceBuffer<Mismatches>::Allocate(1));
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(tally.data(), 0, sizeof(Mismatches), stream));
  uint64_t pattern = harness.seed();
  return harness.Measure({
      .warm_ups = 0,
      .samples = 2,
      .work = 2 * bytes,
      .output = {.bytes = memory.bytes()},
      .call = [&]() -> absl::Status {
        pattern = ~pattern;
        RETURN_IF_CUDA_ERROR(LaunchWritePattern(memory.data(), bytes, pattern, stream));
        RETURN_IF_CUDA_ERROR(
            LaunchCheckPattern(memory.data(), bytes, pattern, tally.data(), stream));
        return absl::OkStatus();
      },
      .verify = [&]() -> absl::Status {
        RETURN_IF_ERROR(VerifyWithKernel("word", stream, [&](Mismatches* found) {
          return cudaMemcpyAsync(found, tally.data(), sizeof(Mismatches), cudaMemcpyDefault,
                                 stream);
        }));
        return VerifyPattern(memory.bytes(), pattern, stream);
      },
  });
}

absl::StatusOr<Samples> Latency(Harness& harness) {
  constexpr int kSteps = 2000;
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(1, kGiB));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const uint32_t count = bytes / sizeof(uint32_t);
  ASSIGN_OR_RETURN(const auto links, DeviceBuffer<uint32_t>::Allocate(count));
  ASSIGN_OR_RETURN(const auto end, DeviceBuffer<uint32_t>::Allocate(1));
  RETURN_IF_CUDA_ERROR(LaunchWriteLinks(links.data(), count, stream));
  // Each call starts somewhere new, or it would find its path in the cache.
  uint32_t start = 0;
  return harness.Measure({
      .steps_per_call = kSteps,
      .output = {.bytes = end.bytes()},
      .call =
          [&] {
            start = RandomBits(harness.seed(), start) % count;
            return CudaStatus(LaunchChase(links.data(), start, kSteps, end.data(), stream),
                              "chase");
          },
      .verify = [&]() -> absl::Status {
        uint32_t expected = start;
        for (int step = 0; step < kSteps; ++step) expected = NextLink(expected, count);
        ASSIGN_OR_RETURN(const std::vector<uint32_t> actual, Download(end.span(), stream));
        return actual[0] == expected ? absl::OkStatus() : WrongElement(0, actual[0], expected);
      },
  });
}

}  // namespace

std::vector<Benchmark> PatternBenchmarks() {
  return {
      BandwidthBenchmark("memory/write", "Fill 2 GiB", Write),
      {.name = "memory/latency",
       .description = "One load in a chain of pointers through 1 GiB",
       .unit = "s",
       .noise = kGpuBoundTime,
       .run = Latency},
      {.name = "memory/pattern",
       .description = "Write and check a pattern in 80% of the free memory",
       .unit = "B/s",
       .noise = kGpuBoundRate,
       .ceiling = Ceiling::kMemory,
       .needs_whole_gpu = true,
       .run = BitPatterns},
  };
}

}  // namespace gpugate
