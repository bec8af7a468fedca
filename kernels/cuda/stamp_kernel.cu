#include "kernels/cuda/stamp_kernel.h"

namespace gpugate {
namespace {

__global__ void WriteStamp(Stamp* stamps) {
  unsigned sm = 0;  // NOLINT(misc-const-correctness): asm writes it.
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  // The ids of SMs may have gaps.
  if (sm >= gridDim.x) return;
  int64_t nanoseconds = 0;  // NOLINT(misc-const-correctness): asm writes it.
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  stamps[sm] = {.cycles = clock64(), .nanoseconds = nanoseconds};
}

}  // namespace

cudaError_t LaunchStamp(Stamp* stamps, int count, cudaStream_t stream) {
  WriteStamp<<<count, 1, 0, stream>>>(stamps);
  return cudaGetLastError();
}

}  // namespace gpugate
