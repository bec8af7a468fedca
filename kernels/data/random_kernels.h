#ifndef GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_
#define GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_

#include <cstddef>

#include <cuda_runtime_api.h>

#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"
#include "kernels/data/random.h"

namespace gpugate {

// `values` must be exact in the type.
cudaError_t LaunchFill(TensorView out, RandomArray values, cudaStream_t stream);

cudaError_t LaunchFindMismatches(TensorView actual, RandomArray expected, Mismatches* found,
                                 cudaStream_t stream);

// These add the first `count` values, or their bit patterns, to `sum`, reading no memory.
cudaError_t LaunchSumOfValues(RandomArray values, size_t count, double* sum, cudaStream_t stream);
cudaError_t LaunchSumOfBits(RandomArray values, size_t count, unsigned* sum, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_RANDOM_KERNELS_H_
