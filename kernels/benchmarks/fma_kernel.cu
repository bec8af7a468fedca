#include "kernels/benchmarks/fma_kernel.h"

namespace gpugate {
namespace {

__global__ void RunFmaChains(FmaChains chains, float* out) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned first = thread % FmaChains::kPeriod * FmaChains::kChains;
  float values[FmaChains::kChains];
#pragma unroll
  for (int chain = 0; chain < FmaChains::kChains; ++chain) {
    values[chain] = chains.starts[first + chain];
  }
  // Long enough that the loop's own instructions take under 1% of the issue slots.
#pragma unroll 64
  for (int step = 0; step < FmaChains::kSteps; ++step) {
#pragma unroll
    for (float& value : values) value = fmaf(value, chains.factor, chains.offset);
  }
  float sum = 0;
#pragma unroll
  for (const float value : values) sum += value;
  out[thread] = sum;
}

}  // namespace

cudaError_t LaunchFmaChains(FmaChains chains, int blocks, float* out, cudaStream_t stream) {
  RunFmaChains<<<blocks, FmaChains::kThreadsPerBlock, 0, stream>>>(chains, out);
  return cudaGetLastError();
}

}  // namespace gpugate
