#include "kernels/benchmarks/catalogue.h"

#include <algorithm>
#include <iterator>

namespace gpugate {

Benchmark BandwidthBenchmark(std::string name, std::string description, Benchmark::Run run) {
  return {.name = std::move(name),
          .description = std::move(description),
          .unit = "B/s",
          .noise = kGpuBoundRate,
          .ceiling = Ceiling::kMemory,
          .allows_preloading = true,
          .run = std::move(run)};
}

Benchmark FirstCallBenchmark(std::string name, std::string description, std::string component,
                             Benchmark::Run run, Noise noise) {
  return {.name = std::move(name),
          .description = std::move(description),
          .unit = "s",
          .noise = noise,
          .scope = Scope::kEachGpuInTurn,
          .component = std::move(component),
          .run = std::move(run)};
}

std::vector<Benchmark> Catalogue() {
  std::vector<Benchmark> catalogue;
  for (const auto family : {
           StartupBenchmarks,  // First: they need a process that has started nothing.
           LaunchBenchmarks,      DriverCallBenchmarks,  // Before any preloading has begun.
           MemoryBenchmarks,
           TransferBenchmarks,  // While cuBLASLt's kernels load.
           PatternBenchmarks,
           CompilerBenchmarks,  // While the driver wipes the memory that the pattern took.
           ArrayBenchmarks,       FmaBenchmarks,
           StreamBenchmarks,  // While NCCL loads, which the tensor cores' products must wait for.
           GemmBenchmarks,        GemmVariantBenchmarks, DecodeBenchmarks,  AllocatorBenchmarks,
           CompiledBenchmarks,    MathLibraryBenchmarks, OffloadBenchmarks,
           ConvolutionBenchmarks,  // The last first calls. All that follows may load beside them.
           AttentionBenchmarks,
           PeerBenchmarks,        // Late: once GPUs see each other, every allocation costs more.
           CollectiveBenchmarks,  // After the launches, which NCCL's threads would disturb.
           HostBenchmarks,
           SoakBenchmarks,  // Last: they leave the GPU hot.
       }) {
    std::ranges::move(family(), std::back_inserter(catalogue));
  }
  return catalogue;
}

}  // namespace gpugate
