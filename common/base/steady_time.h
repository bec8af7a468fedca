#ifndef GPUGATE_COMMON_BASE_STEADY_TIME_H_
#define GPUGATE_COMMON_BASE_STEADY_TIME_H_

#include <chrono>

#include "absl/time/time.h"

namespace gpugate {

// For deadlines and intervals. It is no time of day, and so ignores a clock that is stepped, as
// clocks often are just after a reboot.
inline absl::Time SteadyNow() {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_STEADY_TIME_H_
