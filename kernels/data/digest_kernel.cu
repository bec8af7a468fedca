#include "kernels/data/device_code.h"
#include "kernels/data/digest_kernel.h"
#include "kernels/data/random.h"

namespace gpugate {
namespace {

constexpr unsigned kBlocks = 2048;
constexpr unsigned kThreads = 256;

__global__ void Digest(const uint16_t* words, size_t count, Counter* digest) {
  Counter sum = 0;
  for (size_t i = (size_t{blockIdx.x} * kThreads) + threadIdx.x; i < count;
       i += size_t{kBlocks} * kThreads)
    sum += RandomBits(words[i], i);
  sum = SumOverWarp(sum);
  if (threadIdx.x % kWarp == 0) atomicAdd(digest, sum);
}

}  // namespace

cudaError_t LaunchDigest(std::span<const std::byte> bytes, Counter* digest, cudaStream_t stream) {
  Digest<<<kBlocks, kThreads, 0, stream>>>(reinterpret_cast<const uint16_t*>(bytes.data()),
                                           bytes.size() / 2, digest);
  return cudaGetLastError();
}

}  // namespace gpugate
