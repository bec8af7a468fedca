// The steps of attention as the textbook has them, in fp64.

#ifndef GPUGATE_KERNELS_ATTENTION_TEXTBOOK_KERNELS_H_
#define GPUGATE_KERNELS_ATTENTION_TEXTBOOK_KERNELS_H_

#include <cstddef>

#include <cuda_runtime_api.h>

namespace gpugate {

// A few matrices of one size, one after the other and each row by row.
struct Matrices {
  static constexpr unsigned kCount = 3;

  double* data = nullptr;
  unsigned rows = 0;
  unsigned columns = 0;
  bool is_transposed = false;  // It is stored column by column.

  Matrices Transposed() const { return {data, columns, rows, !is_transposed}; }

  __device__ double& operator()(size_t matrix, size_t row, size_t column) const {
    return data[(matrix * rows * columns) +
                (is_transposed ? (column * rows) + row : (row * columns) + column)];
  }
};

// c = scale a b
cudaError_t LaunchMultiply(double scale, const Matrices& a, const Matrices& b, const Matrices& c,
                           cudaStream_t stream);

// In place, along each row. With `causal_rows`, each so many rows see one column, then two, and so
// on.
cudaError_t LaunchRowSoftmax(const Matrices& scores, unsigned causal_rows, cudaStream_t stream);

// Turns the gradient of the softmax's `weights` into that of its scores.
cudaError_t LaunchSoftmaxGradient(const Matrices& weights, const Matrices& gradient,
                                  cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_ATTENTION_TEXTBOOK_KERNELS_H_
