#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr Noise kLargeMessage = {.tolerance = 0.05};

absl::StatusOr<Samples> Measure(Harness& harness, size_t bytes, int calls_per_sample) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(Communicator * communicator, harness.GetCommunicator());
  cudaStream_t stream = device->stream();
  const size_t count = bytes / sizeof(float);
  const RandomArray mine = {.seed = harness.seed() + communicator->rank()};
  const RandomArray sum = {.seed = harness.seed(), .addends = communicator->size() - 1};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(count, mine, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(count));
  return harness.Measure({
      .calls_per_sample = calls_per_sample,
      .output = {.bytes = out.bytes()},
      .call = [&] { return communicator->EnqueueSum(in.span(), out.span(), stream); },
      .verify = [&] { return VerifyOnDevice(out.span(), sum, stream); },
  });
}

Benchmark AllReduce(std::string_view size, size_t bytes, Noise noise) {
  const int calls_per_sample = noise.host_bound ? 50 : 4;
  return {.name = absl::StrCat("nccl/all_reduce/", size),
          .description = "Out-of-place float sum over all of the node's GPUs",
          .unit = "s",
          .noise = noise,
          .scope = Scope::kCollective,
          .component = "nccl",
          .run = [=](Harness& harness) { return Measure(harness, bytes, calls_per_sample); }};
}

}  // namespace

std::vector<Benchmark> AllReduceBenchmarks() {
  return {AllReduce("8B", 8, kHostBound), AllReduce("1MiB", size_t{1} << 20U, kHostBound),
          AllReduce("256MiB", size_t{256} << 20U, kLargeMessage)};
}

}  // namespace gpugate
