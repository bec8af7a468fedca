#include "kernels/attention/textbook_kernels.h"
#include "kernels/data/device_code.h"

namespace gpugate {
namespace {

// A block of 16 by 16 threads makes a tile of the product, 16 terms at a time.
constexpr unsigned kSide = 16;
constexpr unsigned kEach = 4;
constexpr unsigned kTile = kSide * kEach;

using Panel = double[kSide][kTile + 1];

// Neighbouring threads read neighbouring elements, however the matrix is stored.
__device__ void LoadPanel(const Matrices& from, unsigned first_row, unsigned first_term,
                          Panel& to) {
  const unsigned term = from.is_transposed ? threadIdx.y : threadIdx.x;
  for (unsigned i = from.is_transposed ? threadIdx.x : threadIdx.y; i < kTile; i += kSide) {
    const bool exists = first_row + i < from.rows && first_term + term < from.columns;
    to[term][i] = exists ? from(blockIdx.z, first_row + i, first_term + term) : 0;
  }
}

// c = scale a bᵀ
__global__ void Multiply(double scale, Matrices a, Matrices b, Matrices c) {
  __shared__ Panel left;
  __shared__ Panel right;
  double sums[kEach * kEach] = {};
  for (unsigned first = 0; first < a.columns; first += kSide) {
    LoadPanel(a, blockIdx.y * kTile, first, left);
    LoadPanel(b, blockIdx.x * kTile, first, right);
    __syncthreads();
    for (unsigned term = 0; term < kSide; ++term) {
#pragma unroll
      for (unsigned i = 0; i < kEach * kEach; ++i)
        sums[i] += left[term][threadIdx.y + (i / kEach * kSide)] *
                   right[term][threadIdx.x + (i % kEach * kSide)];
    }
    __syncthreads();
  }
#pragma unroll
  for (unsigned i = 0; i < kEach * kEach; ++i) {
    const unsigned row = (blockIdx.y * kTile) + threadIdx.y + (i / kEach * kSide);
    const unsigned column = (blockIdx.x * kTile) + threadIdx.x + (i % kEach * kSide);
    if (row < c.rows && column < c.columns) c(blockIdx.z, row, column) = scale * sums[i];
  }
}

// In these two, a warp takes a row. No score is so far from zero that its power leaves fp64.
__global__ void Softmax(Matrices scores, unsigned causal_rows) {
  double* row = &scores(blockIdx.y, blockIdx.x, 0);
  const unsigned seen = causal_rows > 0 ? (blockIdx.x % causal_rows) + 1 : scores.columns;
  double total = 0;
  for (unsigned i = threadIdx.x; i < scores.columns; i += kWarp)
    total += row[i] = i < seen ? exp(row[i]) : 0;
  total = SumOverWarp(total);
  for (unsigned i = threadIdx.x; i < seen; i += kWarp) row[i] /= total;
}

__global__ void SoftmaxGradient(Matrices weights, Matrices gradient) {
  const double* weight = &weights(blockIdx.y, blockIdx.x, 0);
  double* row = &gradient(blockIdx.y, blockIdx.x, 0);
  double mean = 0;
  for (unsigned i = threadIdx.x; i < weights.columns; i += kWarp) mean += weight[i] * row[i];
  mean = SumOverWarp(mean);
  for (unsigned i = threadIdx.x; i < weights.columns; i += kWarp)
    row[i] = weight[i] * (row[i] - mean);
}

}  // namespace

cudaError_t LaunchMultiply(double scale, const Matrices& a, const Matrices& b, const Matrices& c,
                           cudaStream_t stream) {
  const dim3 tiles((c.columns + kTile - 1) / kTile, (c.rows + kTile - 1) / kTile, Matrices::kCount);
  Multiply<<<tiles, dim3(kSide, kSide), 0, stream>>>(scale, a, b.Transposed(), c);
  return cudaGetLastError();
}

cudaError_t LaunchRowSoftmax(const Matrices& scores, unsigned causal_rows, cudaStream_t stream) {
  Softmax<<<dim3(scores.rows, Matrices::kCount), kWarp, 0, stream>>>(scores, causal_rows);
  return cudaGetLastError();
}

cudaError_t LaunchSoftmaxGradient(const Matrices& weights, const Matrices& gradient,
                                  cudaStream_t stream) {
  SoftmaxGradient<<<dim3(weights.rows, Matrices::kCount), kWarp, 0, stream>>>(weights, gradient);
  return cudaGetLastError();
}

}  // namespace gpugate
