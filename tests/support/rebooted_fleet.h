#ifndef GPUGATE_TESTS_SUPPORT_REBOOTED_FLEET_H_
#define GPUGATE_TESTS_SUPPORT_REBOOTED_FLEET_H_

#include <cstdint>
#include <functional>
#include <string>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Nodes of eight GPUs that run the full suite before and after a reboot. The noise of their trials
// is recorded; what the reboot does is assumed.
struct RebootedFleet {
  // A result of the candidate. `trial` counts from 1, and on through the rechecks.
  struct Result {
    int node = 0;
    int gpu = 0;
    int trial = 0;
  };

  int nodes = 8;
  uint64_t seed = 0;
  // The standard deviation of each GPU's shift at each boot. With an odd seed a GPU has one shift
  // for all benchmarks, and with an even one, a shift for each.
  double boot_shift = 0;
  // The share of GPUs that stay at the lower clock level for a whole boot.
  double at_lower_clock = 0;
  // How much more time one benchmark takes in the candidate.
  std::string slowed;
  std::function<double(const Result&)> slowdown;
};

// A live gate: it measures its suspects again until it has decided or its budget is spent.
v1::Verdict JudgeAcrossReboot(const RebootedFleet& fleet);

// The seed's turn among the benchmarks of one GPU whose tolerance is 3%.
std::string SteadyBenchmark(uint64_t seed);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_REBOOTED_FLEET_H_
