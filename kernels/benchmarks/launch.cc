#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/latency_kernels.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr int kLaunchesPerSample = 100;

// Each launch writes an element of its own, so a dropped one leaves poison behind.
absl::StatusOr<Samples> Launches(Harness& harness, bool wait_for_each) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kLaunchesPerSample));
  int next = 0;
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 5,
      .samples = kDriverCostSamples,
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

absl::StatusOr<Samples> GraphLaunches(Harness& harness) {
  constexpr size_t kNodes = 100;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kNodes));
  ASSIGN_OR_RETURN(const Graph graph, CaptureGraph(stream, [&]() -> absl::Status {
                     for (size_t i = 0; i < kNodes; ++i) {
                       RETURN_IF_CUDA_ERROR(LaunchStore(values[i], out.data() + i, stream));
                     }
                     return absl::OkStatus();
                   }));
  return harness.Measure({
      .timer = Timer::kHostClock,
      .samples = kDriverCostSamples,
      .calls_per_sample = 4,
      .output = {.bytes = out.bytes()},
      .call = [&]() -> absl::Status {
        RETURN_IF_CUDA_ERROR(cudaGraphLaunch(graph.get(), stream));
        return CudaStatus(cudaStreamSynchronize(stream), "the graph");
      },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

}  // namespace

std::vector<Benchmark> LaunchBenchmarks() {
  return {
      {.name = "launch/async",
       .description = "One launch in a queue of 100",
       .unit = "s",
       .noise = DriverCost(0.6F),
       .revision = 3,
       .run = [](Harness& harness) { return Launches(harness, /*wait_for_each=*/false); }},
      {.name = "launch/sync",
       .description = "Launch a kernel and wait for it",
       .unit = "s",
       .noise = DriverCost(0.45F),
       .revision = 2,
       .run = [](Harness& harness) { return Launches(harness, /*wait_for_each=*/true); }},
      {.name = "launch/graph",
       .description = "Launch a graph of 100 kernels and wait for it",
       .unit = "s",
       .noise = DriverCost(0.1F),
       .revision = 2,
       .run = GraphLaunches},
  };
}

}  // namespace gpugate
