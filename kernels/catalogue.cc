#include "kernels/catalogue.h"

#include <algorithm>
#include <iterator>

namespace gpugate {

std::vector<Benchmark> Catalogue() {
  std::vector<Benchmark> catalogue;
  for (const auto family : {
           StartupBenchmarks,  // First: they need a process that has started nothing.
           MemoryBenchmarks,
           FmaBenchmarks,
           GemmBenchmarks,
           StreamBenchmarks,
           TransferBenchmarks,
           LaunchBenchmarks,
           CollectiveBenchmarks,  // After the launches, which NCCL's threads would disturb.
           HostBenchmarks,
       }) {
    std::ranges::move(family(), std::back_inserter(catalogue));
  }
  return catalogue;
}

}  // namespace gpugate
