#include <cuda_fp16.h>

#include "kernels/benchmarks/fma_kernel.h"

namespace gpugate {
namespace {

__device__ float Fma(float x, float y, float z) { return fmaf(x, y, z); }
__device__ double Fma(double x, double y, double z) { return fma(x, y, z); }
__device__ __half2 Fma(const __half2& x, const __half2& y, const __half2& z) {
  return __hfma2(x, y, z);
}

template <typename T>
__host__ __device__ T Make(float first, float second) {
  if constexpr (std::is_floating_point_v<T>) {
    return first;
  } else {
    return __floats2half2_rn(first, second);
  }
}

// An fp64 factor that is not read from the arguments costs a register port, and 8% of the rate.
template <typename T, typename Sum>
// NOLINTNEXTLINE(performance-unnecessary-value-param): a kernel cannot refer to the host's values.
__global__ void RunFmaChains(const float* starts, T factor, T offset, Sum* out) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned first = thread % FmaChains::kPeriod * FmaChains::kChains;
  T values[FmaChains::kChains];
#pragma unroll
  for (int chain = 0; chain < FmaChains::kChains; ++chain) {
    const float start = starts[first + chain];
    values[chain] = Make<T>(start, -start);
  }
  // Long enough that the loop's own instructions take under 1% of the issue slots.
#pragma unroll 128
  for (int step = 0; step < FmaChains::kSteps; ++step) {
#pragma unroll
    for (T& value : values) value = Fma(value, factor, offset);
  }
  Sum sum = 0;
#pragma unroll
  for (const T& value : values) {
    if constexpr (std::is_floating_point_v<T>) {
      sum += value;
    } else {
      sum += __low2float(value);
      sum += fabsf(__high2float(value));
    }
  }
  out[thread] = sum;
}

template <typename T, typename Sum>
cudaError_t Launch(const FmaChains& chains, int blocks, void* out, cudaStream_t stream) {
  RunFmaChains<<<blocks, FmaChains::kThreadsPerBlock, 0, stream>>>(
      chains.starts, Make<T>(chains.factor, chains.factor), Make<T>(chains.offset, chains.offset),
      static_cast<Sum*>(out));
  return cudaGetLastError();
}

}  // namespace

cudaError_t LaunchFmaChains(FmaChains chains, int blocks, void* out, cudaStream_t stream) {
  if (chains.type == ElementType::kFp64) return Launch<double, double>(chains, blocks, out, stream);
  if (chains.type == ElementType::kFp16) return Launch<__half2, float>(chains, blocks, out, stream);
  return Launch<float, float>(chains, blocks, out, stream);
}

}  // namespace gpugate
