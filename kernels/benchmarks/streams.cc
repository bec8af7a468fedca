#include <array>
#include <cstdint>

#include "kernels/benchmarks/latency_kernels.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr size_t kStreams = 4;
constexpr size_t kKernelsPerStream = 2;
constexpr size_t kKernels = kStreams * kKernelsPerStream;
// About a millisecond, which dwarfs the jitter of forking and joining the streams.
constexpr int kSteps = 80'000;

struct Lane {
  Stream stream;
  Event done;
};

// Never zero, where xorshift would stay.
uint32_t StartOf(uint64_t seed, size_t kernel) { return (seed + (2 * kernel)) | 1U; }

absl::Status Verify(uint64_t seed, std::span<uint32_t> out, cudaStream_t stream) {
  ASSIGN_OR_RETURN(const std::vector<uint32_t> actual, Download(out, stream));
  for (size_t kernel = 0; kernel < kKernels; ++kernel) {
    const uint32_t expected = Churn(StartOf(seed, kernel), kSteps);
    if (actual[kernel] != expected) return WrongElement(kernel, actual[kernel], expected);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> Overlap(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t trunk = device->stream();
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<uint32_t>::Allocate(kKernels));
  ASSIGN_OR_RETURN(const Event fork, CreateEvent(cudaEventDisableTiming));
  std::array<Lane, kStreams> lanes;
  for (Lane& lane : lanes) {
    ASSIGN_OR_RETURN(lane.stream, CreateStream());
    ASSIGN_OR_RETURN(lane.done, CreateEvent(cudaEventDisableTiming));
  }

  // Stream by stream, so that streams which share a hardware queue hold each other up.
  const auto enqueue = [&]() -> absl::Status {
    RETURN_IF_CUDA_ERROR(cudaEventRecord(fork.get(), trunk));
    size_t kernel = 0;
    for (const Lane& lane : lanes) {
      RETURN_IF_CUDA_ERROR(cudaStreamWaitEvent(lane.stream.get(), fork.get()));
      for (size_t i = 0; i < kKernelsPerStream; ++i, ++kernel) {
        RETURN_IF_CUDA_ERROR(LaunchChurn(StartOf(harness.seed(), kernel), kSteps,
                                         out.data() + kernel, lane.stream.get()));
      }
    }
    for (const Lane& lane : lanes) {
      RETURN_IF_CUDA_ERROR(cudaEventRecord(lane.done.get(), lane.stream.get()));
      RETURN_IF_CUDA_ERROR(cudaStreamWaitEvent(trunk, lane.done.get()));
    }
    return absl::OkStatus();
  };
  return harness.Measure({
      .output = {.bytes = out.bytes()},
      .call = enqueue,
      .verify = [&] { return Verify(harness.seed(), out.span(), trunk); },
  });
}

}  // namespace

std::vector<Benchmark> StreamBenchmarks() {
  return {{.name = "streams/4",
           .description = "Two small kernels on each of four streams, which should overlap",
           .unit = "s",
           .noise = kGpuBoundTime,
           .run = Overlap}};
}

}  // namespace gpugate
