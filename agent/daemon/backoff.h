#ifndef GPUGATE_AGENT_DAEMON_BACKOFF_H_
#define GPUGATE_AGENT_DAEMON_BACKOFF_H_

#include <algorithm>

#include "absl/random/random.h"
#include "absl/time/time.h"

namespace gpugate {

// How long an agent waits before it dials again.
class Backoff {
 public:
  static constexpr absl::Duration kSlowest = absl::Seconds(10);

  // Returns the delay after a connection, or an attempt to connect, that lasted for the given time.
  absl::Duration After(absl::Duration lasted) {
    pause_ = lasted > kSlowest ? kFirst : std::min(2 * pause_, kSlowest);
    // The jitter keeps a fleet from returning to a restarted coordinator all at once.
    return pause_ * absl::Uniform(absl::BitGen(), 0.5, 1.0);
  }

 private:
  static constexpr absl::Duration kFirst = absl::Milliseconds(100);

  absl::Duration pause_ = kFirst;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_BACKOFF_H_
