#include <cstdint>

#include "kernels/cuda/hold_kernel.h"

namespace gpugate {
namespace {

__global__ void Hold(const volatile int* released) {
  constexpr int64_t kMostCycles = 100'000'000;
  const int64_t start = clock64();
  while (*released == 0 && clock64() - start < kMostCycles) {
  }
}

}  // namespace

cudaError_t LaunchHold(const volatile int* released, cudaStream_t stream) {
  Hold<<<1, 1, 0, stream>>>(released);
  return cudaGetLastError();
}

}  // namespace gpugate
