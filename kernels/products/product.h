#ifndef GPUGATE_KERNELS_PRODUCTS_PRODUCT_H_
#define GPUGATE_KERNELS_PRODUCTS_PRODUCT_H_

#include <cstddef>

#include "kernels/data/element.h"
#include "kernels/products/factor.h"

namespace gpugate {

// C(i, j) is the sum over l of a(i, l) b(j, l), for i < m, j < n and l < k.
struct Product {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  Factor a;
  Factor b;
  ElementType input = ElementType::kFp32;
  ElementType output = ElementType::kFp32;
  bool row_major = false;  // Of C.
  unsigned terms = k;      // Those of each sum that are not always zero.
  // How far an element may be off, as a share of a typical one.
  double rounding = 0;
  float scale = 1;
  Epilogue epilogue = Epilogue::kNone;
  RandomArray bias;  // One for each row.

  __host__ __device__ double Finish(unsigned row, double sum) const {
    const double x = (scale * sum) + (epilogue == Epilogue::kNone ? 0 : bias[row]);
    if (epilogue != Epilogue::kBiasAndGelu) return x;
    return x / 2 * (1 + tanh(0.7978845608028654 * (x + (0.044715 * x * x * x))));
  }
  __host__ __device__ size_t IndexOf(size_t i, size_t j) const {
    return row_major ? (i * n) + j : (j * m) + i;
  }
  double Operations() const { return 2.0 * m * n * terms; }
};

// About ten standard deviations of each type's own rounding. That of fp32 is tight enough to notice
// tf32 being used in its place.
inline constexpr double kFp64Rounding = 1e-12;
inline constexpr double kFp32Rounding = 5e-5;
inline constexpr double kTf32Rounding = 8e-3;
inline constexpr double kFp16Rounding = 2.5e-3;
inline constexpr double kBf16Rounding = 2e-2;

// Of stored matrices in which l runs fastest, which BLAS calls AᵀB.
inline Product MatrixProduct(unsigned m, unsigned n, unsigned k, ElementType type,
                             double rounding) {
  return {.m = m,
          .n = n,
          .k = k,
          .a = {.length = k, .stored = size_t{m} * k},
          .b = {.length = k, .stored = size_t{n} * k},
          .input = type,
          .output = type,
          .rounding = rounding};
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_PRODUCTS_PRODUCT_H_
