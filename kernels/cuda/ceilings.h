// The most that a GPU can do, from what it says of itself.

#ifndef GPUGATE_KERNELS_CUDA_CEILINGS_H_
#define GPUGATE_KERNELS_CUDA_CEILINGS_H_

namespace gpugate {

enum class Ceiling {
  kNone,
  kMemory,
  kFp16,
  kFp32,
  kFp64,
  kTensorFp64,
  kTensorTf32,
  kTensor16,
  kTensor8,
};

struct DeviceFacts {
  int architecture = 0;  // Such as 90.
  int multiprocessors = 0;
  int top_clock_khz = 0;
  int memory_clock_khz = 0;
  int memory_bus_bits = 0;
};

// In bytes or operations a second, at the top clock. Zero for an architecture that is not known.
double HeightOf(Ceiling ceiling, const DeviceFacts& facts);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_CEILINGS_H_
