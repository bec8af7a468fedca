#include "kernels/benchmarks/memory_kernels.h"

namespace gpugate {
namespace {

// One 16-byte element a thread: the block scheduler then streams through memory in order, which
// beats a grid-stride loop.
constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kLoadsPerReader = kFloatsPerReadBlock / 4 / kThreads;

__device__ size_t ThreadIndex() { return (size_t{blockIdx.x} * kThreads) + threadIdx.x; }

unsigned BlocksFor(size_t floats) { return floats / 4 / kThreads; }

__global__ void Copy(const float4* __restrict__ in, float4* __restrict__ out) {
  out[ThreadIndex()] = in[ThreadIndex()];
}

__global__ void Triad(const float4* __restrict__ a, const float4* __restrict__ b, float scale,
                      float4* __restrict__ out) {
  const float4 x = a[ThreadIndex()];
  const float4 y = b[ThreadIndex()];
  out[ThreadIndex()] = make_float4(fmaf(scale, y.x, x.x), fmaf(scale, y.y, x.y),
                                   fmaf(scale, y.z, x.z), fmaf(scale, y.w, x.w));
}

template <bool kPastL1>
__global__ void Read(const uint4* __restrict__ in, unsigned* __restrict__ block_sums) {
  const uint4* mine = in + (size_t{blockIdx.x} * kThreads * kLoadsPerReader) + threadIdx.x;
  unsigned sum = 0;
#pragma unroll
  for (size_t load = 0; load < kLoadsPerReader; ++load) {
    const uint4 bits = kPastL1 ? __ldcg(&mine[load * kThreads]) : mine[load * kThreads];
    sum += bits.x + bits.y + bits.z + bits.w;
  }
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);

  __shared__ unsigned warp_sums[kThreads / kWarp];
  if (threadIdx.x % kWarp == 0) warp_sums[threadIdx.x / kWarp] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kThreads / kWarp; ++warp) sum += warp_sums[warp];
  block_sums[(blockIdx.y * gridDim.x) + blockIdx.x] = sum;
}

}  // namespace

cudaError_t LaunchCopy(const float* in, float* out, size_t count, cudaStream_t stream) {
  Copy<<<BlocksFor(count), kThreads, 0, stream>>>(reinterpret_cast<const float4*>(in),
                                                  reinterpret_cast<float4*>(out));
  return cudaGetLastError();
}

cudaError_t LaunchTriad(const float* a, const float* b, float scale, float* out, size_t count,
                        cudaStream_t stream) {
  Triad<<<BlocksFor(count), kThreads, 0, stream>>>(reinterpret_cast<const float4*>(a),
                                                   reinterpret_cast<const float4*>(b), scale,
                                                   reinterpret_cast<float4*>(out));
  return cudaGetLastError();
}

cudaError_t LaunchRead(const float* in, size_t count, unsigned* block_sums, cudaStream_t stream) {
  Read<false><<<count / kFloatsPerReadBlock, kThreads, 0, stream>>>(
      reinterpret_cast<const uint4*>(in), block_sums);
  return cudaGetLastError();
}

cudaError_t LaunchReread(const float* in, size_t count, unsigned passes, unsigned* block_sums,
                         cudaStream_t stream) {
  Read<true><<<dim3(count / kFloatsPerReadBlock, passes), kThreads, 0, stream>>>(
      reinterpret_cast<const uint4*>(in), block_sums);
  return cudaGetLastError();
}

}  // namespace gpugate
