#ifndef GPUGATE_KERNELS_COLLECTIVES_CALL_COUNTS_H_
#define GPUGATE_KERNELS_COLLECTIVES_CALL_COUNTS_H_

#include <algorithm>

#include "absl/time/time.h"

namespace gpugate {

// How often a collective is called.
struct CallCounts {
  int timed = 0;
  int verified = 0;
};

// Fewer calls where the network is so slow that the usual ones would pass for a hang. They then
// take a quarter of the `patience`, or are as few as can be.
inline CallCounts CallsThatFit(CallCounts usual, absl::Duration each, absl::Duration patience) {
  const double share = absl::FDivDuration(patience / 4, each * (usual.timed + usual.verified));
  if (share >= 1) return usual;
  return {.timed = std::max(1, static_cast<int>(share * usual.timed)),
          .verified = std::max(1, static_cast<int>(share * usual.verified))};
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COLLECTIVES_CALL_COUNTS_H_
