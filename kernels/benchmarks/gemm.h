#ifndef GPUGATE_KERNELS_BENCHMARKS_GEMM_H_
#define GPUGATE_KERNELS_BENCHMARKS_GEMM_H_

#include "kernels/libraries/cublaslt.h"
#include "kernels/products/product.h"

namespace gpugate {

inline Matmul::Options MatmulFor(const Product& product) {
  return {.m = product.m,
          .n = product.n,
          .k = product.k,
          .input = product.input,
          .output = product.output,
          .tf32 = product.input == ElementType::kFp32 && product.rounding >= kTf32Rounding,
          .a_stride = product.a.length,
          .b_stride = product.b.length,
          .scale = product.scale,
          .epilogue = product.epilogue};
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_GEMM_H_
