#ifndef GPUGATE_KERNELS_DATA_COMPARE_KERNEL_H_
#define GPUGATE_KERNELS_DATA_COMPARE_KERNEL_H_

#include <cstddef>

#include <cuda_runtime_api.h>

#include "kernels/data/mismatches.h"

namespace gpugate {

// Compares two arrays bit for bit, in words of four bytes. `bytes` is a multiple of 16.
cudaError_t LaunchCompareBits(const void* actual, const void* expected, size_t bytes,
                              Mismatches* found, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_COMPARE_KERNEL_H_
