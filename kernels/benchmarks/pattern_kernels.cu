#include "kernels/benchmarks/pattern_kernels.h"
#include "kernels/data/device_code.h"

namespace gpugate {
namespace {

constexpr int kThreads = 256;

__device__ size_t ThreadIndex() { return (size_t{blockIdx.x} * kThreads) + threadIdx.x; }

__device__ uint64_t Word(uint64_t pattern, size_t index) {
  return (index * 0x9e3779b97f4a7c15U) ^ pattern;
}

__global__ void WritePattern(ulonglong2* out, uint64_t pattern) {
  const size_t i = ThreadIndex();
  out[i] = make_ulonglong2(Word(pattern, 2 * i), Word(pattern, (2 * i) + 1));
}

__device__ void CheckWord(uint64_t actual, uint64_t pattern, size_t index, Mismatches* found) {
  const uint64_t expected = Word(pattern, index);
  if (actual == expected) return;
  // The word is compared in 32-bit halves, because a double holds those exactly.
  Compare(2 * index, static_cast<uint32_t>(actual), static_cast<uint32_t>(expected), 0, found);
  Compare((2 * index) + 1, actual >> 32U, expected >> 32U, 0, found);
}

__global__ void CheckPattern(const ulonglong2* in, uint64_t pattern, Mismatches* found) {
  const size_t i = ThreadIndex();
  const ulonglong2 words = in[i];
  CheckWord(words.x, pattern, 2 * i, found);
  CheckWord(words.y, pattern, (2 * i) + 1, found);
}

__global__ void WriteLinks(uint32_t* links, uint32_t count) {
  links[ThreadIndex()] = NextLink(ThreadIndex(), count);
}

__global__ void Chase(const uint32_t* links, uint32_t link, int steps, uint32_t* end) {
  for (int step = 0; step < steps; ++step) link = links[link];
  *end = link;
}

}  // namespace

cudaError_t LaunchWritePattern(void* out, size_t bytes, uint64_t pattern, cudaStream_t stream) {
  WritePattern<<<bytes / 16 / kThreads, kThreads, 0, stream>>>(static_cast<ulonglong2*>(out),
                                                               pattern);
  return cudaGetLastError();
}

cudaError_t LaunchCheckPattern(const void* in, size_t bytes, uint64_t pattern, Mismatches* found,
                               cudaStream_t stream) {
  CheckPattern<<<bytes / 16 / kThreads, kThreads, 0, stream>>>(static_cast<const ulonglong2*>(in),
                                                               pattern, found);
  return cudaGetLastError();
}

cudaError_t LaunchWriteLinks(uint32_t* links, uint32_t count, cudaStream_t stream) {
  WriteLinks<<<count / kThreads, kThreads, 0, stream>>>(links, count);
  return cudaGetLastError();
}

cudaError_t LaunchChase(const uint32_t* links, uint32_t start, int steps, uint32_t* end,
                        cudaStream_t stream) {
  Chase<<<1, 1, 0, stream>>>(links, start, steps, end);
  return cudaGetLastError();
}

}  // namespace gpugate
