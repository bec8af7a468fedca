#ifndef GPUGATE_KERNELS_DATA_MISMATCHES_H_
#define GPUGATE_KERNELS_DATA_MISMATCHES_H_

namespace gpugate {

// The type that CUDA's 64-bit atomics take.
using Counter = unsigned long long;  // NOLINT(google-runtime-int)

// What a checking kernel found. It starts as zeros.
struct Mismatches {
  Counter count = 0;
  // The index and the values of one of the mismatches.
  Counter index = 0;
  double actual = 0;
  double expected = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_MISMATCHES_H_
