#ifndef GPUGATE_KERNELS_CATALOGUE_H_
#define GPUGATE_KERNELS_CATALOGUE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/harness.h"

namespace gpugate {

// See gpugate.v1.Scope.
enum class Scope { kEachGpu, kEachGpuInTurn, kCollective, kHost };

// What limits a benchmark, and the slowdown that the gate lets through by default.
struct Noise {
  bool host_bound = false;
  double tolerance = 0;
};
inline constexpr Noise kGpuBoundRate = {.tolerance = 0.03};
inline constexpr Noise kGpuBoundTime = {.tolerance = 0.10};
inline constexpr Noise kHostBound = {.host_bound = true, .tolerance = 0.50};

struct Benchmark {
  std::string name;
  std::string description;
  std::string unit;
  Noise noise;
  Scope scope = Scope::kEachGpu;
  std::string component;  // The library that it exercises besides the driver.
  int revision = 1;       // Raise it with any change that moves the value.
  std::function<absl::StatusOr<Samples>(Harness&)> run;
};

// Every benchmark, in the order in which they must run.
std::vector<Benchmark> Catalogue();

// Any collective can be measured, in the catalogue or not.
Benchmark CollectiveBenchmark(const Collective& collective);

// One for each file in benchmarks/.
std::vector<Benchmark> CollectiveBenchmarks();
std::vector<Benchmark> FmaBenchmarks();
std::vector<Benchmark> GemmBenchmarks();
std::vector<Benchmark> HostBenchmarks();
std::vector<Benchmark> LaunchBenchmarks();
std::vector<Benchmark> MemoryBenchmarks();
std::vector<Benchmark> StartupBenchmarks();
std::vector<Benchmark> StreamBenchmarks();
std::vector<Benchmark> TransferBenchmarks();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CATALOGUE_H_
