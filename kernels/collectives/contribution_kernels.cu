#include <algorithm>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/collectives/contribution_kernels.h"

namespace gpugate {
namespace {

using Element = Collective::Element;

constexpr unsigned kThreads = 256;

unsigned BlocksFor(size_t count) { return std::min<size_t>((count / kThreads) + 1, 2048); }

__device__ size_t FirstIndex() { return (size_t{blockIdx.x} * kThreads) + threadIdx.x; }
__device__ size_t Stride() { return size_t{gridDim.x} * kThreads; }

// Calls `use` with `array` as a pointer to its type. One kernel then serves all twelve.
template <typename Use>
__device__ void WithType(Element element, void* array, Use use) {
  switch (element) {
    case Element::kInt8:
      return use(static_cast<int8_t*>(array));
    case Element::kUint8:
      return use(static_cast<uint8_t*>(array));
    case Element::kInt32:
      return use(static_cast<int32_t*>(array));
    case Element::kUint32:
      return use(static_cast<uint32_t*>(array));
    case Element::kInt64:
      return use(static_cast<int64_t*>(array));
    case Element::kUint64:
      return use(static_cast<uint64_t*>(array));
    case Element::kHalf:
      return use(static_cast<__half*>(array));
    case Element::kFloat:
      return use(static_cast<float*>(array));
    case Element::kDouble:
      return use(static_cast<double*>(array));
    case Element::kBfloat16:
      return use(static_cast<__nv_bfloat16*>(array));
    case Element::kFloat8E4M3:
      return use(static_cast<__nv_fp8_e4m3*>(array));
    case Element::kFloat8E5M2:
      return use(static_cast<__nv_fp8_e5m2*>(array));
  }
}

// The narrow types convert by way of float.
template <typename T>
using Wide = std::conditional_t<(sizeof(T) < 4), float, double>;

__global__ void FillInput(Contributions data, int rank, void* input, size_t count) {
  for (size_t i = FirstIndex(); i < count; i += Stride()) {
    const double value = data.Input(rank, i);
    WithType(data.element(), input,
             [&]<typename T>(T* array) { array[i] = static_cast<T>(static_cast<Wide<T>>(value)); });
  }
}

__global__ void CheckOutput(Contributions data, int rank, void* output, size_t count,
                            WrongElements* found) {
  WrongElements mine;
  for (size_t i = FirstIndex(); i < count; i += Stride()) {
    double actual = 0;
    WithType(data.element(), output,
             [&]<typename T>(T* array) { actual = static_cast<Wide<T>>(array[i]); });
    const double expected = data.Output(rank, i);
    if (fabs(actual - expected) <= data.Slack() * expected) continue;
    mine = {.count = mine.count + 1, .index = i, .actual = actual, .expected = expected};
  }
  if (mine.count == 0 || atomicAdd(&found->count, mine.count) != 0) return;
  found->index = mine.index;
  found->actual = mine.actual;
  found->expected = mine.expected;
}

}  // namespace

cudaError_t LaunchFillInput(const Contributions& data, int rank, void* input, cudaStream_t stream) {
  const size_t count = data.InputCount();
  FillInput<<<BlocksFor(count), kThreads, 0, stream>>>(data, rank, input, count);
  return cudaGetLastError();
}

cudaError_t LaunchCheckOutput(const Contributions& data, int rank, const void* output,
                              WrongElements* found, cudaStream_t stream) {
  const size_t count = data.OutputCount(rank);
  CheckOutput<<<BlocksFor(count), kThreads, 0, stream>>>(data, rank, const_cast<void*>(output),
                                                         count, found);
  return cudaGetLastError();
}

}  // namespace gpugate
