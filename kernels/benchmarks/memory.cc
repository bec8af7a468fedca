#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/memory_kernels.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

// A sample takes milliseconds, and samples differ less than trials do.
constexpr int kBandwidthSamples = 5;
constexpr int kCallsPerSample = 3;

absl::StatusOr<Samples> CopyBandwidth(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(2, kGiB));
  const size_t count = bytes / sizeof(float);
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(count, values, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(count));
  return harness.Measure({
      .warm_ups = 1,
      .samples = kBandwidthSamples,
      .calls_per_sample = kCallsPerSample,
      .work = 2 * bytes,
      .output = {.bytes = out.bytes()},
      .call = [&] { return CudaStatus(LaunchCopy(in.data(), out.data(), count, stream), "copy"); },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

absl::StatusOr<Samples> Triad(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(3, kGiB));
  const size_t count = bytes / sizeof(float);
  constexpr float kScale = 3;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  ASSIGN_OR_RETURN(const auto a, RandomOnDevice(count, {.seed = harness.seed()}, stream));
  ASSIGN_OR_RETURN(const auto b, RandomOnDevice(count, {.seed = harness.seed() + 1}, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(count));
  const RandomArray expected = {.seed = harness.seed(), .addends = 1, .weight = kScale};
  return harness.Measure({
      .warm_ups = 1,
      .samples = kBandwidthSamples,
      .calls_per_sample = kCallsPerSample,
      .work = 3 * bytes,
      .output = {.bytes = out.bytes()},
      .call =
          [&] {
            return CudaStatus(LaunchTriad(a.data(), b.data(), kScale, out.data(), count, stream),
                              "triad");
          },
      .verify = [&] { return VerifyOnDevice(out.span(), expected, stream); },
  });
}

absl::Status VerifyChecksum(std::span<unsigned> block_sums, RandomArray values, unsigned passes,
                            cudaStream_t stream) {
  ASSIGN_OR_RETURN(const auto reference, DeviceBuffer<unsigned>::Allocate(1));
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(reference.data(), 0, sizeof(unsigned), stream));
  RETURN_IF_CUDA_ERROR(LaunchSumOfBits(values, block_sums.size() / passes * kFloatsPerReadBlock,
                                       reference.data(), stream));
  ASSIGN_OR_RETURN(const std::vector<unsigned> expected, Download(reference.span(), stream));
  ASSIGN_OR_RETURN(const std::vector<unsigned> sums, Download(block_sums, stream));
  const unsigned actual = std::reduce(sums.begin(), sums.end());
  if (actual == expected[0] * passes) return absl::OkStatus();
  return WrongResult(absl::StrFormat("the checksum is %#x, not %#x", actual, expected[0] * passes));
}

absl::StatusOr<Samples> Read(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(1, 3 * kGiB));
  const size_t count = bytes / sizeof(float);
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(count, values, stream));
  ASSIGN_OR_RETURN(const auto sums, DeviceBuffer<unsigned>::Allocate(count / kFloatsPerReadBlock));
  return harness.Measure({
      .warm_ups = 1,
      .samples = kBandwidthSamples,
      .calls_per_sample = kCallsPerSample,
      .work = in.bytes().size(),
      .output = {.bytes = sums.bytes()},
      .call =
          [&] { return CudaStatus(LaunchRead(in.data(), in.size(), sums.data(), stream), "read"); },
      .verify = [&] { return VerifyChecksum(sums.span(), values, 1, stream); },
  });
}

absl::StatusOr<Samples> ReadCache(Harness& harness) {
  // Odd, so that multiplying the checksum by it loses no bit.
  constexpr unsigned kPasses = 401;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  int cache_bytes = 0;
  RETURN_IF_CUDA_ERROR(
      cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, device->ordinal()));
  // The array takes a third of the L2 cache, because a cache with two partitions keeps a copy in
  // each.
  const size_t blocks = std::max<size_t>(1, cache_bytes / 3 / sizeof(float) / kFloatsPerReadBlock);
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(blocks * kFloatsPerReadBlock, values, stream));
  ASSIGN_OR_RETURN(const auto sums, DeviceBuffer<unsigned>::Allocate(blocks * kPasses));
  return harness.Measure({
      .work = kPasses * in.bytes().size(),
      .output = {.bytes = sums.bytes()},
      .call =
          [&] {
            return CudaStatus(LaunchReread(in.data(), in.size(), kPasses, sums.data(), stream),
                              "read");
          },
      .verify = [&] { return VerifyChecksum(sums.span(), values, kPasses, stream); },
  });
}

}  // namespace

std::vector<Benchmark> MemoryBenchmarks() {
  return {
      BandwidthBenchmark("memory/copy", "Copy 1 GiB on the GPU; bytes read plus written",
                         CopyBandwidth),
      BandwidthBenchmark("memory/triad", "a + 3b over arrays of 1 GiB; bytes read plus written",
                         Triad),
      BandwidthBenchmark("memory/read", "Sum 3 GiB", Read),
      {.name = "memory/l2",
       .description = "Sum an array that stays in the L2 cache",
       .unit = "B/s",
       .noise = kSteppingRate,
       .run = ReadCache},
  };
}

}  // namespace gpugate
