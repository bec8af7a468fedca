#ifndef GPUGATE_KERNELS_BENCHMARKS_ATTENTION_REFERENCE_KERNEL_H_
#define GPUGATE_KERNELS_BENCHMARKS_ATTENTION_REFERENCE_KERNEL_H_

#include <cuda_runtime_api.h>

#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"
#include "kernels/data/random.h"

namespace gpugate {

// The queries repeat after this many, so that a plain kernel can check every output. It is a prime,
// so each meets every place in a tile.
inline constexpr int kDistinctQueries = 127;

// Of the shape AttentionShape.
cudaError_t LaunchAttentionCheck(RandomArray q, RandomArray k, RandomArray v, TensorView out,
                                 Mismatches* found, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_ATTENTION_REFERENCE_KERNEL_H_
