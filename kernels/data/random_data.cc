#include "kernels/data/random_data.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/digest_kernel.h"
#include "kernels/data/random_kernels.h"
#include "kernels/data/tensor.h"

namespace gpugate {
namespace {

constexpr size_t kSpotChecks = 256;

std::vector<float> OnePeriod(RandomArray values, size_t most) {
  std::vector<float> period(values.period == 0 ? most : std::min<size_t>(values.period, most));
  for (size_t i = 0; i < period.size(); ++i) period[i] = values[i];
  return period;
}

absl::Status SpotCheck(TensorView actual, RandomArray expected, cudaStream_t stream) {
  const size_t size = SizeOf(actual.type);
  const size_t spots = std::min(actual.count, kSpotChecks);
  const size_t stride = actual.count / spots;
  std::vector<std::byte> copy(spots * size);
  RETURN_IF_CUDA_ERROR(cudaMemcpy2DAsync(copy.data(), size, actual.data, stride * size, size, spots,
                                         cudaMemcpyDeviceToHost, stream));
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));
  for (size_t spot = 0; spot < spots; ++spot) {
    const size_t index = spot * stride;
    const double value = Decode(&copy[spot * size], actual.type);
    if (value != expected[index]) return WrongElement(index, value, expected[index]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DeviceBuffer<float>> RandomOnDevice(size_t count, RandomArray values,
                                                   cudaStream_t stream) {
  ASSIGN_OR_RETURN(auto buffer, DeviceBuffer<float>::Allocate(count));
  RETURN_IF_CUDA_ERROR(LaunchFill(ViewOf(buffer.span()), values, stream));
  return buffer;
}

void FillOnHost(std::span<float> out, RandomArray values) {
  const std::vector<float> period = OnePeriod(values, out.size());
  for (size_t done = 0; done < out.size(); done += period.size()) {
    std::copy_n(period.begin(), std::min(period.size(), out.size() - done), &out[done]);
  }
}

absl::Status VerifyOnDevice(TensorView actual, RandomArray expected, cudaStream_t stream) {
  RETURN_IF_ERROR(VerifyWithKernel("element", stream, [&](Mismatches* found) {
    return LaunchFindMismatches(actual, expected, found, stream);
  }));
  return SpotCheck(actual, expected, stream);
}

absl::Status VerifyOnDevice(std::span<float> actual, RandomArray expected, cudaStream_t stream) {
  return VerifyOnDevice(ViewOf(actual), expected, stream);
}

absl::Status VerifyOnHost(std::span<const float> actual, RandomArray expected) {
  const std::vector<float> period = OnePeriod(expected, actual.size());
  for (size_t done = 0; done < actual.size(); done += period.size()) {
    const std::span<const float> rest = actual.subspan(done);
    const size_t bytes = std::min(rest.size(), period.size()) * sizeof(float);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): only a quick way past what is equal.
    if (std::memcmp(rest.data(), period.data(), bytes) == 0) continue;
    const auto [found, wanted] = std::ranges::mismatch(rest, period);
    if (found != rest.end() && wanted != period.end()) {
      return WrongElement(done + (found - rest.begin()), *found, *wanted);
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyWithKernel(std::string_view what, cudaStream_t stream,
                              absl::FunctionRef<cudaError_t(Mismatches*)> launch) {
  ASSIGN_OR_RETURN(const auto tally, DeviceBuffer<Mismatches>::Zeros(1, stream));
  RETURN_IF_ERROR(CudaStatus(launch(tally.data()), "verifying"));
  return CheckTally(what, tally, stream);
}

absl::Status CheckTally(std::string_view what, const DeviceBuffer<Mismatches>& tally,
                        cudaStream_t stream) {
  ASSIGN_OR_RETURN(const std::vector<Mismatches> found, Download(tally.span(), stream));
  const auto& [count, index, actual, expected] = found.front();
  if (count == 0) return absl::OkStatus();
  return WrongResult(absl::StrFormat("%s %d is %.10g, not %.10g; %d wrong in all", what, index,
                                     actual, expected, count));
}

absl::StatusOr<uint64_t> DigestOnDevice(std::span<const std::byte> bytes, cudaStream_t stream) {
  ASSIGN_OR_RETURN(const auto sum, DeviceBuffer<Counter>::Zeros(1, stream));
  RETURN_IF_CUDA_ERROR(LaunchDigest(bytes, sum.data(), stream));
  ASSIGN_OR_RETURN(const std::vector<Counter> digest, Download(sum.span(), stream));
  return digest.front();
}

absl::Status WrongElement(size_t index, double actual, double expected) {
  return WrongResult(absl::StrFormat("element %d is %.9g, not %.9g", index, actual, expected));
}

}  // namespace gpugate
