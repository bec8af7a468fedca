#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/benchmarks/memory_kernels.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"
#include "kernels/outcomes.h"

namespace gpugate {
namespace {

// Many times any L2 cache, and three such arrays fit a 4 GB card.
constexpr size_t kArrayBytes = size_t{1} << 30U;
constexpr size_t kCount = kArrayBytes / sizeof(float);
constexpr int kCallsPerSample = 3;

absl::StatusOr<Samples> Copy(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(kCount, values, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kCount));
  return harness.Measure({
      .calls_per_sample = kCallsPerSample,
      .work = 2 * kArrayBytes,
      .output = {.bytes = out.bytes()},
      .call = [&] { return CudaStatus(LaunchCopy(in.data(), out.data(), kCount, stream), "copy"); },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

absl::StatusOr<Samples> Triad(Harness& harness) {
  constexpr float kScale = 3;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  ASSIGN_OR_RETURN(const auto a, RandomOnDevice(kCount, {.seed = harness.seed()}, stream));
  ASSIGN_OR_RETURN(const auto b, RandomOnDevice(kCount, {.seed = harness.seed() + 1}, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kCount));
  const RandomArray expected = {.seed = harness.seed(), .addends = 1, .weight = kScale};
  return harness.Measure({
      .calls_per_sample = kCallsPerSample,
      .work = 3 * kArrayBytes,
      .output = {.bytes = out.bytes()},
      .call =
          [&] {
            return CudaStatus(LaunchTriad(a.data(), b.data(), kScale, out.data(), kCount, stream),
                              "triad");
          },
      .verify = [&] { return VerifyOnDevice(out.span(), expected, stream); },
  });
}

absl::Status VerifyChecksum(std::span<unsigned> block_sums, RandomArray values,
                            cudaStream_t stream) {
  ASSIGN_OR_RETURN(const auto reference, DeviceBuffer<unsigned>::Allocate(1));
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(reference.data(), 0, sizeof(unsigned), stream));
  RETURN_IF_CUDA_ERROR(
      LaunchSumOfBits(values, block_sums.size() * kFloatsPerReadBlock, reference.data(), stream));
  ASSIGN_OR_RETURN(const std::vector<unsigned> expected, Download(reference.span(), stream));
  ASSIGN_OR_RETURN(const std::vector<unsigned> sums, Download(block_sums, stream));
  const unsigned actual = std::reduce(sums.begin(), sums.end());
  if (actual == expected[0]) return absl::OkStatus();
  return WrongResult(absl::StrFormat("the checksum is %#x, not %#x", actual, expected[0]));
}

absl::StatusOr<Samples> Read(Harness& harness) {
  constexpr size_t kReadCount = 3 * kCount;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(kReadCount, values, stream));
  ASSIGN_OR_RETURN(const auto sums,
                   DeviceBuffer<unsigned>::Allocate(kReadCount / kFloatsPerReadBlock));
  return harness.Measure({
      .calls_per_sample = kCallsPerSample,
      .work = in.bytes().size(),
      .output = {.bytes = sums.bytes()},
      .call =
          [&] { return CudaStatus(LaunchRead(in.data(), in.size(), sums.data(), stream), "read"); },
      .verify = [&] { return VerifyChecksum(sums.span(), values, stream); },
  });
}

}  // namespace

std::vector<Benchmark> MemoryBenchmarks() {
  return {
      {.name = "memory/copy",
       .description = "Copy 1 GiB on the GPU; bytes read plus written",
       .unit = "B/s",
       .noise = kGpuBoundRate,
       .run = Copy},
      {.name = "memory/triad",
       .description = "a + 3b over arrays of 1 GiB; bytes read plus written",
       .unit = "B/s",
       .noise = kGpuBoundRate,
       .run = Triad},
      {.name = "memory/read",
       .description = "Sum 3 GiB",
       .unit = "B/s",
       .noise = kGpuBoundRate,
       .run = Read},
  };
}

}  // namespace gpugate
