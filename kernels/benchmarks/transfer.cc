#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr size_t kBytes = size_t{64} << 20U;
constexpr size_t kCount = kBytes / sizeof(float);

absl::Status EnqueueCopy(float* to, const float* from, cudaStream_t stream) {
  return CudaStatus(cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault, stream), "the transfer");
}

absl::StatusOr<Samples> ToDevice(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, PinnedBuffer<float>::Allocate(kCount));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kCount));
  FillOnHost(in.span(), values);
  return harness.Measure({
      .work = kBytes,
      .output = {.bytes = out.bytes()},
      .call = [&] { return EnqueueCopy(out.data(), in.data(), stream); },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

absl::StatusOr<Samples> ToHost(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(kCount, values, stream));
  ASSIGN_OR_RETURN(const auto out, PinnedBuffer<float>::Allocate(kCount));
  return harness.Measure({
      .work = kBytes,
      .output = {.bytes = out.bytes(), .on_host = true},
      .call = [&] { return EnqueueCopy(out.data(), in.data(), stream); },
      .verify = [&] { return VerifyOnHost(out.span(), values); },
  });
}

}  // namespace

std::vector<Benchmark> TransferBenchmarks() {
  return {
      {.name = "transfer/h2d/pinned",
       .description = "Copy 64 MiB of pinned memory to the GPU",
       .unit = "B/s",
       .noise = kHostBound,
       .scope = Scope::kEachGpuInTurn,
       .run = ToDevice},
      {.name = "transfer/d2h/pinned",
       .description = "Copy 64 MiB from the GPU to pinned memory",
       .unit = "B/s",
       .noise = kHostBound,
       .scope = Scope::kEachGpuInTurn,
       .run = ToHost},
  };
}

}  // namespace gpugate
