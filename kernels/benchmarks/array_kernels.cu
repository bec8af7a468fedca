#include "kernels/benchmarks/array_kernels.h"
#include "kernels/data/device_code.h"

namespace gpugate {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarp;
constexpr int kThreadsOfAdd = 1024;

// A float holds the bits of one fp32, or of two fp16.
template <ElementType kType>
__device__ float AddBits(float x, float y) {
  if constexpr (kType == ElementType::kFp16) {
    unsigned sum = 0;  // NOLINT(misc-const-correctness): asm writes it.
    asm("add.f16x2 %0, %1, %2;" : "=r"(sum) : "r"(__float_as_uint(x)), "r"(__float_as_uint(y)));
    return __uint_as_float(sum);
  } else {
    return x + y;
  }
}

// __stcs, which clang's headers lack for a float4.
__device__ void StoreStreaming(float4* out, float4 value) {
  asm("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};"
      :
      : "l"(out), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}

// Sixteen bytes a thread, as in the copy. Large blocks and streaming stores each add 0.2%.
template <ElementType kType>
__global__ void Add(const void* __restrict__ a, const void* __restrict__ b,
                    void* __restrict__ out) {
  const size_t thread = (size_t{blockIdx.x} * kThreadsOfAdd) + threadIdx.x;
  const float4 x = static_cast<const float4*>(a)[thread];
  const float4 y = static_cast<const float4*>(b)[thread];
  StoreStreaming(static_cast<float4*>(out) + thread,
                 make_float4(AddBits<kType>(x.x, y.x), AddBits<kType>(x.y, y.y),
                             AddBits<kType>(x.z, y.z), AddBits<kType>(x.w, y.w)));
}

// Reduces `value` over the block, and gives every thread the result. Each call needs its own
// `shared`.
template <typename Combine>
__device__ float OverBlock(float value, float (&shared)[kWarps], Combine combine) {
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, lanes));
  }
  if (threadIdx.x % kWarp == 0) shared[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = shared[0];
#pragma unroll
  for (int warp = 1; warp < kWarps; ++warp) value = combine(value, shared[warp]);
  return value;
}

__global__ void Sum(const float4* __restrict__ in, double* total) {
  constexpr size_t kLoads = kFloatsPerSumBlock / 4 / kThreads;
  const float4* mine = in + (size_t{blockIdx.x} * kThreads * kLoads) + threadIdx.x;
  float sum = 0;
#pragma unroll
  for (size_t load = 0; load < kLoads; ++load) {
    const float4 four = mine[load * kThreads];
    sum += (four.x + four.y) + (four.z + four.w);
  }
  __shared__ float sums[kWarps];
  sum = OverBlock(sum, sums, [](float x, float y) { return x + y; });
  if (threadIdx.x == 0) atomicAdd(total, static_cast<double>(sum));
}

// A block holds its row in registers, so memory is read once.
__global__ void Softmax(const float4* __restrict__ in, float4* __restrict__ out) {
  constexpr size_t kLoads = kSoftmaxRow / 4 / kThreads;
  const size_t first = (size_t{blockIdx.x} * kThreads * kLoads) + threadIdx.x;
  float4 row[kLoads];
#pragma unroll
  for (size_t i = 0; i < kLoads; ++i) row[i] = in[first + (i * kThreads)];
  float top = -INFINITY;
#pragma unroll
  for (const float4& x : row) top = fmaxf(top, fmaxf(fmaxf(x.x, x.y), fmaxf(x.z, x.w)));
  __shared__ float tops[kWarps];
  top = OverBlock(top, tops, [](float x, float y) { return fmaxf(x, y); });
  float sum = 0;
#pragma unroll
  for (float4& x : row) {
    x = make_float4(__expf(x.x - top), __expf(x.y - top), __expf(x.z - top), __expf(x.w - top));
    sum += (x.x + x.y) + (x.z + x.w);
  }
  __shared__ float sums[kWarps];
  const float share = 1 / OverBlock(sum, sums, [](float x, float y) { return x + y; });
#pragma unroll
  for (size_t i = 0; i < kLoads; ++i) {
    const float4& x = row[i];
    out[first + (i * kThreads)] = make_float4(x.x * share, x.y * share, x.z * share, x.w * share);
  }
}

// A warp for each row.
__global__ void CheckSoftmax(RandomArray in, TensorView out, Mismatches* found) {
  const size_t start = blockIdx.x * kSoftmaxRow;
  double sum = 0;
  for (size_t i = start + threadIdx.x; i < start + kSoftmaxRow; i += kWarp) sum += expf(in[i]);
  const double share = 1 / SumOverWarp(sum);
  for (size_t i = start + threadIdx.x; i < start + kSoftmaxRow; i += kWarp) {
    const double expected = expf(in[i]) * share;
    Compare(i, ElementAt(out, i), expected, 1e-5 * expected, found);
  }
}

}  // namespace

cudaError_t LaunchAdd(const void* a, const void* b, TensorView out, cudaStream_t stream) {
  auto* kernel = out.type == ElementType::kFp16 ? Add<ElementType::kFp16> : Add<ElementType::kFp32>;
  kernel<<<out.count * SizeOf(out.type) / 16 / kThreadsOfAdd, kThreadsOfAdd, 0, stream>>>(a, b,
                                                                                          out.data);
  return cudaGetLastError();
}

cudaError_t LaunchSum(const float* in, size_t count, double* total, cudaStream_t stream) {
  cudaMemsetAsync(total, 0, sizeof(*total), stream);
  Sum<<<count / kFloatsPerSumBlock, kThreads, 0, stream>>>(reinterpret_cast<const float4*>(in),
                                                           total);
  return cudaGetLastError();
}

cudaError_t LaunchSoftmax(const float* in, float* out, size_t count, cudaStream_t stream) {
  Softmax<<<count / kSoftmaxRow, kThreads, 0, stream>>>(reinterpret_cast<const float4*>(in),
                                                        reinterpret_cast<float4*>(out));
  return cudaGetLastError();
}

cudaError_t LaunchSoftmaxCheck(RandomArray in, TensorView out, Mismatches* found,
                               cudaStream_t stream) {
  CheckSoftmax<<<out.count / kSoftmaxRow, kWarp, 0, stream>>>(in, out, found);
  return cudaGetLastError();
}

}  // namespace gpugate
