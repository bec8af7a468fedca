// Matrix-vector products in fp64, with which a GEMM is checked (Freivalds' method). Matrices are
// square and column-major; vectors are in device memory.

#ifndef GPUGATE_KERNELS_BENCHMARKS_GEMM_REFERENCE_KERNELS_H_
#define GPUGATE_KERNELS_BENCHMARKS_GEMM_REFERENCE_KERNELS_H_

#include <cuda_runtime_api.h>

#include "kernels/data/random.h"

namespace gpugate {

// out = Mx, or Mᵀx, for the matrix that `matrix` generates.
cudaError_t LaunchGeneratedTimesVector(RandomArray matrix, bool transposed, int size,
                                       const double* x, double* out, cudaStream_t stream);

// out = Mᵀx, for a matrix of floats or of bf16 in memory.
cudaError_t LaunchTransposedTimesVector(const void* matrix, bool bf16, int size, const double* x,
                                        double* out, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_GEMM_REFERENCE_KERNELS_H_
