#ifndef GPUGATE_KERNELS_BENCHMARKS_CATALOGUE_H_
#define GPUGATE_KERNELS_BENCHMARKS_CATALOGUE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/ceilings.h"
#include "kernels/runner/harness.h"

namespace gpugate {

// See gpugate.v1.Scope.
enum class Scope { kEachGpu, kEachGpuInTurn, kEachPair, kCollective, kHost };

// What limits a benchmark, and the slowdown that the gate lets through by default.
struct Noise {
  bool host_bound = false;
  double tolerance = 0;
  double paired_tolerance = 0;  // See gpugate.v1.Conditions for these two.
  float pace_exponent = 0;
};
inline constexpr Noise kGpuBoundRate = {.tolerance = 0.03, .paired_tolerance = 0.01};
// Rates of heavy traffic through L2 now and then step by 6%, with no change in the clocks shown.
inline constexpr Noise kSteppingRate = {.tolerance = 0.08, .paired_tolerance = 0.05};
inline constexpr Noise kGpuBoundTime = {.tolerance = 0.10, .paired_tolerance = 0.05};
inline constexpr Noise kHostBound = {
    .host_bound = true, .tolerance = 0.50, .paired_tolerance = 0.25};
// One sample in each process, so taking turns evens out less.
inline constexpr Noise kStartUp = {.host_bound = true, .tolerance = 0.50, .paired_tolerance = 0.35};
inline constexpr Noise kTransfer = {
    .host_bound = true, .tolerance = 0.50, .paired_tolerance = 0.05};
// Long stretches of code on one core, which on a shared host runs at one of two speeds.
inline constexpr Noise kCoreBound = {.host_bound = true, .tolerance = 1, .paired_tolerance = 0.50};

// The driver's own cost of a call, which goes with the host's pace to that power.
constexpr Noise DriverCost(float pace_exponent) {
  return {.host_bound = true,
          .tolerance = 0.15,
          .paired_tolerance = 0.05,
          .pace_exponent = pace_exponent};
}
// Its samples are many and short, so that two stacks which take turns meet the same host.
inline constexpr int kDriverCostSamples = 24;

struct Benchmark {
  using Run = std::function<absl::StatusOr<Samples>(Harness&)>;

  std::string name;
  std::string description;
  std::string unit;
  Noise noise;
  Scope scope = Scope::kEachGpu;
  std::string component;  // The library that it exercises besides the driver.
  int revision = 1;       // Raise it with any change that moves the value.
  Ceiling ceiling = Ceiling::kNone;
  bool opt_in = false;           // See gpugate.v1.CatalogueEntry.
  bool needs_whole_gpu = false;  // Beside another stack, all of it is one turn.
  // The GPU alone sets its value, so other threads may preload while it runs.
  bool allows_preloading = false;
  // Starts its slow preparations during earlier benchmarks. For a GPU, it uses the background.
  std::function<void(Harness&)> preload;
  Run run;
};

// A benchmark that the peak memory bandwidth limits.
Benchmark BandwidthBenchmark(std::string name, std::string description, Benchmark::Run run);

// What an application pays once. It gives one sample a process.
Benchmark FirstCallBenchmark(std::string name, std::string description, std::string component,
                             Benchmark::Run run, Noise noise = kCoreBound);

// Every benchmark, in the order in which they must run.
std::vector<Benchmark> Catalogue();

// Any collective can be measured, in the catalogue or not.
Benchmark CollectiveBenchmark(const Collective& collective);

// The families, from benchmarks/.
std::vector<Benchmark> AllocatorBenchmarks();
std::vector<Benchmark> ArrayBenchmarks();
std::vector<Benchmark> AttentionBenchmarks();
std::vector<Benchmark> CollectiveBenchmarks();
std::vector<Benchmark> CompiledBenchmarks();
std::vector<Benchmark> CompilerBenchmarks();
std::vector<Benchmark> ConvolutionBenchmarks();
std::vector<Benchmark> DecodeBenchmarks();
std::vector<Benchmark> DriverCallBenchmarks();
std::vector<Benchmark> FmaBenchmarks();
std::vector<Benchmark> GemmBenchmarks();
std::vector<Benchmark> GemmVariantBenchmarks();
std::vector<Benchmark> HostBenchmarks();
std::vector<Benchmark> LaunchBenchmarks();
std::vector<Benchmark> MathLibraryBenchmarks();
std::vector<Benchmark> MemoryBenchmarks();
std::vector<Benchmark> OffloadBenchmarks();
std::vector<Benchmark> PatternBenchmarks();
std::vector<Benchmark> PeerBenchmarks();
std::vector<Benchmark> SoakBenchmarks();
std::vector<Benchmark> StartupBenchmarks();
std::vector<Benchmark> StreamBenchmarks();
std::vector<Benchmark> TransferBenchmarks();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_CATALOGUE_H_
