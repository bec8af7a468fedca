#ifndef GPUGATE_KERNELS_BENCHMARKS_FMA_KERNEL_H_
#define GPUGATE_KERNELS_BENCHMARKS_FMA_KERNEL_H_

#include <cuda_runtime_api.h>

#include "kernels/data/element.h"

namespace gpugate {

// Each thread takes kChains independent values through kSteps of x = x * factor + offset, and
// writes their sum as an fp32 or fp64. Threads that are kPeriod apart start alike, so that the host
// can check them all. In fp16 a value is a pair: a start and its negative.
struct FmaChains {
  static constexpr int kThreadsPerBlock = 256;
  static constexpr int kChains = 8;
  static constexpr int kSteps = 8192;
  static constexpr int kPeriod = 16;

  ElementType type = ElementType::kFp32;
  const float* starts = nullptr;  // kPeriod * kChains of them, on the GPU.
  float factor = 0;
  float offset = 0;
};

cudaError_t LaunchFmaChains(FmaChains chains, int blocks, void* out, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_FMA_KERNEL_H_
