#include "kernels/data/compare_kernel.h"
#include "kernels/data/device_code.h"

namespace gpugate {
namespace {

constexpr unsigned kThreads = 256;

__global__ void CompareBits(const uint4* __restrict__ actual, const uint4* __restrict__ expected,
                            size_t count, Mismatches* found) {
  const size_t i = (size_t{blockIdx.x} * kThreads) + threadIdx.x;
  if (i >= count) return;
  const uint4 a = actual[i];
  const uint4 b = expected[i];
  if (((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)) == 0) return;
  Compare(4 * i, a.x, b.x, 0, found);
  Compare((4 * i) + 1, a.y, b.y, 0, found);
  Compare((4 * i) + 2, a.z, b.z, 0, found);
  Compare((4 * i) + 3, a.w, b.w, 0, found);
}

}  // namespace

cudaError_t LaunchCompareBits(const void* actual, const void* expected, size_t bytes,
                              Mismatches* found, cudaStream_t stream) {
  const size_t count = bytes / sizeof(uint4);
  CompareBits<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream>>>(
      static_cast<const uint4*>(actual), static_cast<const uint4*>(expected), count, found);
  return cudaGetLastError();
}

}  // namespace gpugate
