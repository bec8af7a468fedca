#include "kernels/benchmarks/latency_kernels.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr int kLaunchesPerSample = 500;

// Each launch writes an element of its own, so a dropped one leaves poison behind.
absl::StatusOr<Samples> Launches(Harness& harness, bool wait_for_each) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kLaunchesPerSample));
  int next = 0;
  return harness.Measure({
      .timer = Timer::kHostClock,
      .calls_per_sample = kLaunchesPerSample,
      .output = {.bytes = out.bytes()},
      .call = [&]() -> absl::Status {
        RETURN_IF_CUDA_ERROR(LaunchStore(values[next], out.data() + next, stream));
        next = (next + 1) % kLaunchesPerSample;
        if (wait_for_each || next == 0) {
          RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));
        }
        return absl::OkStatus();
      },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

}  // namespace

std::vector<Benchmark> LaunchBenchmarks() {
  return {
      {.name = "launch/async",
       .description = "One launch in a queue of 500",
       .unit = "s",
       .noise = kHostBound,
       .run = [](Harness& harness) { return Launches(harness, /*wait_for_each=*/false); }},
      {.name = "launch/sync",
       .description = "Launch a kernel and wait for it",
       .unit = "s",
       .noise = kHostBound,
       .run = [](Harness& harness) { return Launches(harness, /*wait_for_each=*/true); }},
  };
}

}  // namespace gpugate
