#include <cuda_fp16.h>

#include "kernels/benchmarks/decode_kernel.h"

namespace gpugate {
namespace {

__global__ void ActivateEach(const __half* product, const __half* residual, __half* out) {
  const unsigned i = threadIdx.x;
  out[i] = __int2half_rn(Activate(__half2int_rn(product[i]) + __half2int_rn(residual[i])));
}

}  // namespace

cudaError_t LaunchActivate(const void* product, const void* residual, void* out, unsigned count,
                           cudaStream_t stream) {
  ActivateEach<<<1, count, 0, stream>>>(static_cast<const __half*>(product),
                                        static_cast<const __half*>(residual),
                                        static_cast<__half*>(out));
  return cudaGetLastError();
}

}  // namespace gpugate
