#ifndef GPUGATE_KERNELS_PRODUCTS_CHECKSUM_KERNELS_H_
#define GPUGATE_KERNELS_PRODUCTS_CHECKSUM_KERNELS_H_

#include <cuda_runtime_api.h>

#include "kernels/data/mismatches.h"
#include "kernels/products/product.h"

namespace gpugate {

// Freivalds' method, in fp64: for random signs x, xᵀC must equal (xᵀa)bᵀ to within `allowed` in
// every column. `scratch` holds k numbers.
cudaError_t LaunchColumnChecksums(const Product& product, TensorView c, double allowed,
                                  double* scratch, Mismatches* found, cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_PRODUCTS_CHECKSUM_KERNELS_H_
