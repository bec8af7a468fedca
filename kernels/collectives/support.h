#ifndef GPUGATE_KERNELS_COLLECTIVES_SUPPORT_H_
#define GPUGATE_KERNELS_COLLECTIVES_SUPPORT_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/model/collective_names.h"

namespace gpugate {

struct RankAbilities {
  int nccl_version = 0;  // As NCCL numbers it: 22809 is 2.28.9.
  int architecture = 0;  // 90 is compute capability 9.0.
};

// Skipped on every rank if any one of them cannot run `collective`, because a rank that skipped
// alone would leave the others waiting. `largest` is the greatest of the ranks' arguments to it.
absl::Status AgreeOnSupport(const Collective& collective, int ranks, RankAbilities own,
                            absl::FunctionRef<absl::StatusOr<float>(float)> largest);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COLLECTIVES_SUPPORT_H_
