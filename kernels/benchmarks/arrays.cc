#include "kernels/benchmarks/array_kernels.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr int kPassesPerSample = 3;

absl::StatusOr<Samples> Add(Harness& harness, ElementType type) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(3, kGiB));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const size_t count = bytes / SizeOf(type);
  // One bit is left for the sum's carry.
  RandomArray values = ValuesFor(type, harness.seed());
  --values.bits;
  ASSIGN_OR_RETURN(const Tensor a, Tensor::Random(type, count, values, stream));
  ASSIGN_OR_RETURN(
      const Tensor b,
      Tensor::Random(type, count, {.seed = values.seed + 1, .bits = values.bits}, stream));
  ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(type, count));
  values.addends = 1;
  return harness.Measure({
      .calls_per_sample = kPassesPerSample,
      .work = 3 * bytes,
      .output = OutputOf(out),
      .call = [&] { return CudaStatus(LaunchAdd(a.data(), b.data(), out.view(), stream), "add"); },
      .verify = [&] { return VerifyOnDevice(out.view(), values, stream); },
  });
}

absl::StatusOr<Samples> Reduce(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(1, 2 * kGiB));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  // So few bits that a block's sum is exact in any order.
  const RandomArray values = {.seed = harness.seed(), .bits = 10};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(bytes / sizeof(float), values, stream));
  ASSIGN_OR_RETURN(const auto sums, DeviceBuffer<double>::Allocate(2));
  double* reference = sums.data() + 1;
  return harness.Measure({
      .calls_per_sample = kPassesPerSample,
      .work = bytes,
      .output = {.bytes = sums.bytes().first(sizeof(double)), .element = ElementType::kFp64},
      .call =
          [&] { return CudaStatus(LaunchSum(in.data(), in.size(), sums.data(), stream), "sum"); },
      .verify = [&]() -> absl::Status {
        RETURN_IF_CUDA_ERROR(cudaMemsetAsync(reference, 0, sizeof(double), stream));
        RETURN_IF_CUDA_ERROR(LaunchSumOfValues(values, in.size(), reference, stream));
        ASSIGN_OR_RETURN(const std::vector<double> both, Download(sums.span(), stream));
        return both[0] == both[1] ? absl::OkStatus() : WrongElement(0, both[0], both[1]);
      },
  });
}

absl::StatusOr<Samples> Softmax(Harness& harness) {
  ASSIGN_OR_RETURN(const size_t bytes, harness.FitArrays(2, kGiB));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24, .scale = 4};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(bytes / sizeof(float), values, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(in.size()));
  return harness.Measure({
      .calls_per_sample = kPassesPerSample,
      .work = 2 * bytes,
      .output = {.bytes = out.bytes()},
      .call =
          [&] {
            return CudaStatus(LaunchSoftmax(in.data(), out.data(), in.size(), stream), "softmax");
          },
      .verify =
          [&] {
            return VerifyWithKernel("element", stream, [&](Mismatches* found) {
              return LaunchSoftmaxCheck(values, ViewOf(out.span()), found, stream);
            });
          },
  });
}

}  // namespace

std::vector<Benchmark> ArrayBenchmarks() {
  constexpr const char* kAdd = "a + b over arrays of 1 GiB; bytes read plus written";
  std::vector<Benchmark> benchmarks = {
      BandwidthBenchmark("kernel/add/fp32", kAdd,
                         [](Harness& harness) { return Add(harness, ElementType::kFp32); }),
      BandwidthBenchmark("kernel/add/fp16", kAdd,
                         [](Harness& harness) { return Add(harness, ElementType::kFp16); }),
      BandwidthBenchmark("kernel/reduce", "Sum 2 GiB of floats", Reduce),
      BandwidthBenchmark("kernel/softmax", "Rows of 4096 floats, 1 GiB; bytes read plus written",
                         Softmax),
  };
  for (Benchmark& benchmark : benchmarks) benchmark.revision = 2;
  return benchmarks;
}

}  // namespace gpugate
