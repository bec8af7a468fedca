#ifndef GPUGATE_KERNELS_PRODUCTS_REFERENCE_KERNELS_H_
#define GPUGATE_KERNELS_PRODUCTS_REFERENCE_KERNELS_H_

#include <cuda_runtime_api.h>

#include "kernels/data/mismatches.h"
#include "kernels/products/product.h"

namespace gpugate {

// Freivalds' method, in fp64: for random weights x, xᵀC must equal (xᵀa)bᵀ to within `allowed` in
// every column. The weights are signs. If nothing is allowed, they are large whole numbers, which
// two errors are unlikely to cancel under, and every element must be whole too. It takes the
// epilogue's GELU to change nothing. `scratch` holds k + 1 numbers.
cudaError_t LaunchColumnChecksums(const Product& product, TensorView c, double allowed,
                                  double* scratch, Mismatches* found, cudaStream_t stream);

// A sample of the product's elements, spread all over it. It has one for each remainder of a row by
// kSampledRows, and of a column by kSampledColumns. Both are primes.
inline constexpr unsigned kSampledRows = 31;
inline constexpr unsigned kSampledColumns = 37;
struct SampledElement {
  double actual = 0;
  double expected = 0;
};
cudaError_t LaunchSample(const Product& product, TensorView c, SampledElement* sample,
                         cudaStream_t stream);

// For factors whose rows repeat after those numbers, so that the sample has every element's value.
cudaError_t LaunchCompareWithSample(const Product& product, TensorView c, double allowed,
                                    const SampledElement* sample, Mismatches* found,
                                    cudaStream_t stream);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_PRODUCTS_REFERENCE_KERNELS_H_
