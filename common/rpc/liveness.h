// What an agent and its coordinator must agree on to tell that the other is there.

#ifndef GPUGATE_COMMON_RPC_LIVENESS_H_
#define GPUGATE_COMMON_RPC_LIVENESS_H_

#include "absl/time/time.h"

namespace gpugate {

inline constexpr absl::Duration kHeartbeatInterval = absl::Seconds(10);

// Either side drops a stream that has been silent this long.
inline constexpr absl::Duration kLongestSilence = absl::Seconds(30);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_LIVENESS_H_
