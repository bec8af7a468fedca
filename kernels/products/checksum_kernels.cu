#include "kernels/data/device_code.h"
#include "kernels/products/checksum_kernels.h"

namespace gpugate {
namespace {

constexpr unsigned kBlocks = 4096;
constexpr unsigned kWarpsPerBlock = 4;
constexpr unsigned kWarps = kBlocks * kWarpsPerBlock;

__device__ unsigned WarpIndex() { return (blockIdx.x * kWarpsPerBlock) + threadIdx.y; }

__device__ double Sign(const Product& product, unsigned row) {
  return RandomBits(product.a.values.seed + 2, row) % 2 == 0 ? 1 : -1;
}

__global__ void FoldRows(Product product, double* folded) {
  for (unsigned l = WarpIndex(); l < product.k; l += kWarps) {
    double sum = 0;
    for (unsigned i = threadIdx.x; i < product.m; i += kWarp) {
      sum += Sign(product, i) * product.a(i, l);
    }
    sum = SumOverWarp(sum);
    if (threadIdx.x == 0) folded[l] = sum;
  }
}

__global__ void CheckColumns(Product product, TensorView c, double allowed, const double* folded,
                             Mismatches* found) {
  for (unsigned j = WarpIndex(); j < product.n; j += kWarps) {
    double expected = 0;
    for (unsigned l = threadIdx.x; l < product.k; l += kWarp)
      expected += folded[l] * product.b(j, l);
    double actual = 0;
    for (unsigned i = threadIdx.x; i < product.m; i += kWarp) {
      actual += Sign(product, i) * ElementAt(c, product.IndexOf(i, j));
    }
    expected = SumOverWarp(expected);
    actual = SumOverWarp(actual);
    if (threadIdx.x == 0) Compare(j, actual, expected, allowed, found);
  }
}

}  // namespace

cudaError_t LaunchColumnChecksums(const Product& product, TensorView c, double allowed,
                                  double* scratch, Mismatches* found, cudaStream_t stream) {
  const dim3 block(kWarp, kWarpsPerBlock);
  FoldRows<<<kBlocks, block, 0, stream>>>(product, scratch);
  CheckColumns<<<kBlocks, block, 0, stream>>>(product, c, allowed, scratch, found);
  return cudaGetLastError();
}

}  // namespace gpugate
