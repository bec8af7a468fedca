#ifndef GPUGATE_COMMON_BASE_CLOCKS_H_
#define GPUGATE_COMMON_BASE_CLOCKS_H_

#include <functional>

#include "absl/time/clock.h"
#include "common/base/steady_time.h"

namespace gpugate {

// Tests pass their own.
struct Clocks {
  std::function<absl::Time()> wall = absl::Now;    // For records and schedules.
  std::function<absl::Time()> steady = SteadyNow;  // For time-outs.
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_CLOCKS_H_
