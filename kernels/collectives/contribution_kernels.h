#ifndef GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTION_KERNELS_H_
#define GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTION_KERNELS_H_

#include <cuda_runtime_api.h>

#include "kernels/collectives/contributions.h"
#include "kernels/data/mismatches.h"

namespace gpugate {

struct WrongElements {
  Counter count = 0;
  // The first one that was seen.
  Counter index = 0;
  double actual = 0;
  double expected = 0;
};

cudaError_t LaunchFillInput(const Contributions& data, int rank, void* input, cudaStream_t stream);

// Adds to `found`.
cudaError_t LaunchCheckOutput(const Contributions& data, int rank, const void* output,
                              WrongElements* found, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COLLECTIVES_CONTRIBUTION_KERNELS_H_
