// Fills memory from a RandomArray, and checks memory against one.

#ifndef GPUGATE_KERNELS_DATA_RANDOM_DATA_H_
#define GPUGATE_KERNELS_DATA_RANDOM_DATA_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
#include "kernels/data/element.h"
#include "kernels/data/mismatches.h"
#include "kernels/data/random.h"

namespace gpugate {

inline TensorView ViewOf(std::span<float> floats) {
  return {.data = reinterpret_cast<std::byte*>(floats.data()), .count = floats.size()};
}

// Quick for the host to make and to check. The period is a prime, so a page that lands in the wrong
// place still shows.
inline RandomArray ValuesForHost(uint64_t seed) {
  return {.seed = seed, .bits = 24, .period = 65537};
}

absl::StatusOr<DeviceBuffer<float>> RandomOnDevice(size_t count, RandomArray values,
                                                   cudaStream_t stream);
void FillOnHost(std::span<float> out, RandomArray values);

// Checks every element on the GPU, and, lest the GPU err the same way twice, a spread of them on
// the host.
absl::Status VerifyOnDevice(TensorView actual, RandomArray expected, cudaStream_t stream);
absl::Status VerifyOnDevice(std::span<float> actual, RandomArray expected, cudaStream_t stream);
absl::Status VerifyOnHost(std::span<const float> actual, RandomArray expected);

// Runs a kernel that looks for mismatches among things that are each called `what`.
absl::Status VerifyWithKernel(std::string_view what, cudaStream_t stream,
                              absl::FunctionRef<cudaError_t(Mismatches*)> launch);

// Waits for `stream`, and reads what such kernels have found so far.
absl::Status CheckTally(std::string_view what, const DeviceBuffer<Mismatches>& tally,
                        cudaStream_t stream);

// Of every bit of some device memory. Stored fingerprints depend on how it is made.
absl::StatusOr<uint64_t> DigestOnDevice(std::span<const std::byte> bytes, cudaStream_t stream);

absl::Status WrongElement(size_t index, double actual, double expected);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_DATA_RANDOM_DATA_H_
