#include "kernels/benchmarks/latency_kernels.h"

namespace gpugate {
namespace {

__global__ void Store(float value, float* out) { *out = value; }

__global__ void StoreChurned(uint32_t state, int steps, uint32_t* out) {
  *out = Churn(state, steps);
}

}  // namespace

cudaError_t LaunchStore(float value, float* out, cudaStream_t stream) {
  Store<<<1, 1, 0, stream>>>(value, out);
  return cudaGetLastError();
}

cudaError_t LaunchChurn(uint32_t state, int steps, uint32_t* out, cudaStream_t stream) {
  StoreChurned<<<1, 1, 0, stream>>>(state, steps, out);
  return cudaGetLastError();
}

}  // namespace gpugate
