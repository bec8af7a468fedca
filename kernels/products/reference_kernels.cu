#include "kernels/data/device_code.h"
#include "kernels/products/reference_kernels.h"

namespace gpugate {
namespace {

constexpr unsigned kBlocks = 4096;
constexpr unsigned kWarpsPerBlock = 4;
constexpr unsigned kWarps = kBlocks * kWarpsPerBlock;
constexpr dim3 kBlock(kWarp, kWarpsPerBlock);

__device__ unsigned WarpIndex() { return (blockIdx.x * kWarpsPerBlock) + threadIdx.y; }

__device__ double Weight(const Product& product, unsigned row, double allowed) {
  const auto bits = static_cast<unsigned>(RandomBits(product.a.values.seed + 2, row));
  const double sign = bits % 2 == 0 ? 1 : -1;
  return allowed > 0 ? sign : sign * (1 + (bits >> 20U));
}

// The bias is folded as one more column.
__global__ void FoldRows(Product product, double allowed, double* folded) {
  for (unsigned l = WarpIndex(); l <= product.k; l += kWarps) {
    double sum = 0;
    for (unsigned i = threadIdx.x; i < product.m; i += kWarp)
      sum += Weight(product, i, allowed) * (l < product.k ? product.a(i, l) : product.bias[i]);
    sum = SumOverWarp(sum);
    if (threadIdx.x == 0) folded[l] = sum;
  }
}

// So many lanes share a column.
template <unsigned kLanes>
__global__ void CheckColumns(Product product, TensorView c, double allowed, const double* folded,
                             Mismatches* found) {
  const double bias = product.epilogue == Epilogue::kNone ? 0 : folded[product.k];
  const unsigned lane = threadIdx.x % kLanes;
  for (unsigned j = ((WarpIndex() * kWarp) + threadIdx.x) / kLanes; j < product.n;
       j += kWarps * kWarp / kLanes) {
    double expected = 0;
    for (unsigned l = lane; l < product.k; l += kLanes) expected += folded[l] * product.b(j, l);
    double actual = 0;
    for (unsigned i = lane; i < product.m; i += kLanes) {
      const double element = ElementAt(c, product.IndexOf(i, j));
      // A small fraction would be lost in the sum.
      actual +=
          allowed > 0 || element == rint(element) ? Weight(product, i, allowed) * element : NAN;
    }
    if constexpr (kLanes > 1) {
      expected = SumOverWarp(expected);
      actual = SumOverWarp(actual);
    }
    if (lane == 0) Compare(j, actual, (product.scale * expected) + bias, allowed, found);
  }
}

// One of the numbers below `count` that leave this remainder.
__device__ unsigned Spread(unsigned remainder, unsigned modulus, unsigned count) {
  if (count < modulus) return remainder % count;
  return remainder +
         (modulus * static_cast<unsigned>(RandomBits(modulus, WarpIndex()) % (count / modulus)));
}

__global__ void Sample(Product product, TensorView c, SampledElement* sample) {
  if (WarpIndex() >= kSampledRows * kSampledColumns) return;
  const unsigned i = Spread(WarpIndex() % kSampledRows, kSampledRows, product.m);
  const unsigned j = Spread(WarpIndex() / kSampledRows, kSampledColumns, product.n);
  double sum = 0;
  for (unsigned l = threadIdx.x; l < product.k; l += kWarp)
    sum += product.a(i, l) * product.b(j, l);
  sum = SumOverWarp(sum);
  if (threadIdx.x == 0)
    sample[WarpIndex()] = {.actual = ElementAt(c, product.IndexOf(i, j)),
                           .expected = product.Finish(i, sum)};
}

__global__ void CompareWithSample(Product product, TensorView c, double allowed,
                                  const SampledElement* sample, Mismatches* found) {
  for (unsigned j = WarpIndex(); j < product.n; j += kWarps) {
    for (unsigned i = threadIdx.x; i < product.m; i += kWarp) {
      const size_t index = product.IndexOf(i, j);
      Compare(index, ElementAt(c, index),
              sample[(j % kSampledColumns * kSampledRows) + (i % kSampledRows)].expected, allowed,
              found);
    }
  }
}

}  // namespace

cudaError_t LaunchColumnChecksums(const Product& product, TensorView c, double allowed,
                                  double* scratch, Mismatches* found, cudaStream_t stream) {
  FoldRows<<<kBlocks, kBlock, 0, stream>>>(product, allowed, scratch);
  auto* const check = product.m < kWarp ? CheckColumns<1> : CheckColumns<kWarp>;
  check<<<kBlocks, kBlock, 0, stream>>>(product, c, allowed, scratch, found);
  return cudaGetLastError();
}

cudaError_t LaunchSample(const Product& product, TensorView c, SampledElement* sample,
                         cudaStream_t stream) {
  Sample<<<kBlocks, kBlock, 0, stream>>>(product, c, sample);
  return cudaGetLastError();
}

cudaError_t LaunchCompareWithSample(const Product& product, TensorView c, double allowed,
                                    const SampledElement* sample, Mismatches* found,
                                    cudaStream_t stream) {
  CompareWithSample<<<kBlocks, kBlock, 0, stream>>>(product, c, allowed, sample, found);
  return cudaGetLastError();
}

}  // namespace gpugate
