#ifndef GPUGATE_KERNELS_RUNNER_RECOVERY_H_
#define GPUGATE_KERNELS_RUNNER_RECOVERY_H_

#include <algorithm>
#include <cstddef>
#include <limits>

#include "absl/time/time.h"

namespace gpugate {

// How long a GPU must be left alone, so that a result does not depend on what ran before it.
class Recovery {
 public:
  // Bursts in a row add up to a load that the power limit slows.
  void NoteBurst(absl::Duration length, absl::Time now) { Extend(now + (2 * length)); }

  // The driver wipes freed memory in the background, which costs other work a tenth of the
  // bandwidth. Nothing tells when it has finished.
  void NoteFreeMemory(size_t bytes, absl::Time now) {
    constexpr size_t kWipedDuringWarmUp = size_t{4} << 30U;
    constexpr double kBytesPerSecond = 80e9;  // A quarter of the rate at which an H200 wipes.
    if (bytes > free_bytes_ && bytes - free_bytes_ > kWipedDuringWarmUp) {
      Extend(now + absl::Seconds(static_cast<double>(bytes - free_bytes_) / kBytesPerSecond));
    }
    free_bytes_ = bytes;
  }

  absl::Time ends() const { return ends_; }

 private:
  void Extend(absl::Time until) { ends_ = std::max(ends_, until); }

  absl::Time ends_ = absl::InfinitePast();
  size_t free_bytes_ = std::numeric_limits<size_t>::max();
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_RECOVERY_H_
