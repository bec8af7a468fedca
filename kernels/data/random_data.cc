#include "kernels/data/random_data.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/data/random_kernels.h"
#include "kernels/outcomes.h"

namespace gpugate {
namespace {

constexpr size_t kSpotChecks = 256;

absl::Status SpotCheck(std::span<float> actual, RandomArray expected, cudaStream_t stream) {
  std::vector<float> spots(std::min(actual.size(), kSpotChecks));
  const size_t stride = actual.size() / spots.size();
  RETURN_IF_CUDA_ERROR(cudaMemcpy2DAsync(spots.data(), sizeof(float), actual.data(),
                                         stride * sizeof(float), sizeof(float), spots.size(),
                                         cudaMemcpyDeviceToHost, stream));
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));
  for (size_t spot = 0; spot < spots.size(); ++spot) {
    const size_t index = spot * stride;
    if (spots[spot] != expected[index]) return WrongElement(index, spots[spot], expected[index]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DeviceBuffer<float>> RandomOnDevice(size_t count, RandomArray values,
                                                   cudaStream_t stream) {
  ASSIGN_OR_RETURN(auto buffer, DeviceBuffer<float>::Allocate(count));
  RETURN_IF_CUDA_ERROR(LaunchFill(buffer.data(), count, values, stream));
  return buffer;
}

void FillOnHost(std::span<float> out, RandomArray values) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = values[i];
}

absl::Status VerifyOnDevice(std::span<float> actual, RandomArray expected, cudaStream_t stream) {
  ASSIGN_OR_RETURN(const auto tally, DeviceBuffer<Mismatches>::Allocate(1));
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(tally.data(), 0, sizeof(Mismatches), stream));
  RETURN_IF_CUDA_ERROR(
      LaunchFindMismatches(actual.data(), actual.size(), expected, tally.data(), stream));
  ASSIGN_OR_RETURN(const std::vector<Mismatches> found, Download(tally.span(), stream));
  if (found[0].count == 0) return SpotCheck(actual, expected, stream);

  const size_t index = found[0].last_index;
  ASSIGN_OR_RETURN(const std::vector<float> value, Download(actual.subspan(index, 1), stream));
  return WrongResult(absl::StrFormat("%d of %d elements differ; %s", found[0].count, actual.size(),
                                     WrongElement(index, value[0], expected[index]).message()));
}

absl::Status VerifyOnHost(std::span<const float> actual, RandomArray expected) {
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] != expected[i]) return WrongElement(i, actual[i], expected[i]);
  }
  return absl::OkStatus();
}

absl::Status WrongElement(size_t index, double actual, double expected) {
  return WrongResult(absl::StrFormat("element %d is %.9g, not %.9g", index, actual, expected));
}

}  // namespace gpugate
