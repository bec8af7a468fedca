#ifndef GPUGATE_KERNELS_DATA_DIGEST_KERNEL_H_
#define GPUGATE_KERNELS_DATA_DIGEST_KERNEL_H_

#include <cstddef>
#include <span>

#include <cuda_runtime_api.h>

#include "kernels/data/mismatches.h"

namespace gpugate {

// Adds a hash of each two bytes and their place to `digest`, so the order of adding does not
// matter.
cudaError_t LaunchDigest(std::span<const std::byte> bytes, Counter* digest, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_DIGEST_KERNEL_H_
