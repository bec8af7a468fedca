#include <cuda_bf16.h>

#include "kernels/benchmarks/gemm_reference_kernels.h"

namespace gpugate {
namespace {

constexpr int kWarp = 32;

// One warp for each element of `out`.
template <typename Matrix>
__global__ void TimesVector(Matrix matrix, bool transposed, size_t size, const double* x,
                            double* out) {
  double sum = 0;
  for (size_t i = threadIdx.x; i < size; i += kWarp) {
    const size_t index = transposed ? (blockIdx.x * size) + i : (i * size) + blockIdx.x;
    sum += static_cast<double>(static_cast<float>(matrix[index])) * x[i];
  }
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <typename Matrix>
cudaError_t Launch(Matrix matrix, bool transposed, int size, const double* x, double* out,
                   cudaStream_t stream) {
  TimesVector<<<size, kWarp, 0, stream>>>(matrix, transposed, size, x, out);
  return cudaGetLastError();
}

}  // namespace

cudaError_t LaunchGeneratedTimesVector(RandomArray matrix, bool transposed, int size,
                                       const double* x, double* out, cudaStream_t stream) {
  return Launch(matrix, transposed, size, x, out, stream);
}

cudaError_t LaunchTransposedTimesVector(const void* matrix, bool bf16, int size, const double* x,
                                        double* out, cudaStream_t stream) {
  return bf16 ? Launch(static_cast<const __nv_bfloat16*>(matrix), true, size, x, out, stream)
              : Launch(static_cast<const float*>(matrix), true, size, x, out, stream);
}

}  // namespace gpugate
