// After an upgrade it is too late to measure the baseline again, so its noise is judged at once.

#ifndef GPUGATE_GATE_BASELINE_NOISE_H_
#define GPUGATE_GATE_BASELINE_NOISE_H_

#include <set>
#include <string>

#include "gate/policy.h"
#include "gate/side.h"

namespace gpugate {

struct BaselineNoise {
  // Those on which an unchanged stack would often be inconclusive, however long it was measured.
  std::set<std::string> benchmarks;
  int trials_needed = 0;  // For all of those to be steady enough.
};

BaselineNoise FindNoise(const Side& baseline, const Policy& policy);

}  // namespace gpugate

#endif  // GPUGATE_GATE_BASELINE_NOISE_H_
