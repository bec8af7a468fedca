#include "kernels/compiled/shapes.h"

namespace gpugate {

// Compilers have both slowed fp64 loops and miscompiled reads of single bytes.
extern "C" __global__ void Run(const signed char* bytes, double* out) {
  using Shape = ScalarShape;
  const size_t thread = (size_t{blockIdx.x} * Shape::kThreads) + threadIdx.x;
  double offsets[Shape::kBytes];
  double values[Shape::kBytes] = {};
#pragma unroll
  for (int i = 0; i < Shape::kBytes; ++i) offsets[i] = bytes[(thread * Shape::kBytes) + i];
  for (int step = 0; step < Shape::kSteps; ++step) {
#pragma unroll
    for (int i = 0; i < Shape::kBytes; ++i) values[i] = fma(values[i], Shape::kFactor, offsets[i]);
  }
  double sum = 0;
#pragma unroll
  for (const double value : values) sum = fma(sum, 3.0, value);
  out[thread] = sum;
}

}  // namespace gpugate
