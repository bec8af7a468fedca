// Fills memory from a RandomArray, and checks memory against one.

#ifndef GPUGATE_KERNELS_DATA_RANDOM_DATA_H_
#define GPUGATE_KERNELS_DATA_RANDOM_DATA_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
#include "kernels/data/random.h"

namespace gpugate {

absl::StatusOr<DeviceBuffer<float>> RandomOnDevice(size_t count, RandomArray values,
                                                   cudaStream_t stream);
void FillOnHost(std::span<float> out, RandomArray values);

// Checks every element on the GPU, and, lest the GPU err the same way twice, a spread of them on
// the host.
absl::Status VerifyOnDevice(std::span<float> actual, RandomArray expected, cudaStream_t stream);
absl::Status VerifyOnHost(std::span<const float> actual, RandomArray expected);

absl::Status WrongElement(size_t index, double actual, double expected);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_RANDOM_DATA_H_
