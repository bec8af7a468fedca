#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/lanes.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

constexpr size_t kBytes = 64 * kMiB;
constexpr size_t kCount = kBytes / sizeof(float);
constexpr int kTransferSamples = 7;

// The driver copies pageable memory through pinned buffers of its own.
enum class HostMemory { kPinned, kPageable };

absl::StatusOr<std::span<float>> FloatsIn(HostMemory memory, Harness& harness,
                                          size_t count = kCount) {
  const size_t bytes = count * sizeof(float);
  ASSIGN_OR_RETURN(std::byte* const start, memory == HostMemory::kPinned
                                               ? harness.GetPinnedScratch(bytes)
                                               : harness.GetPageableScratch(bytes));
  return std::span(reinterpret_cast<float*>(start), count);
}

template <HostMemory kMemory>
absl::StatusOr<Samples> ToDevice(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = ValuesForHost(harness.seed());
  ASSIGN_OR_RETURN(const std::span<float> in, FloatsIn(kMemory, harness));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kCount));
  FillOnHost(in, values);
  return harness.Measure({
      .warm_ups = 1,
      .samples = kTransferSamples,
      .work = kBytes,
      .output = {.bytes = out.bytes()},
      .call = [&] { return EnqueueCopy(out.data(), in.data(), kBytes, stream); },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

template <HostMemory kMemory>
absl::StatusOr<Samples> ToHost(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = ValuesForHost(harness.seed());
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(kCount, values, stream));
  ASSIGN_OR_RETURN(const std::span<float> out, FloatsIn(kMemory, harness));
  return harness.Measure({
      .warm_ups = 1,
      .samples = kTransferSamples,
      .work = kBytes,
      .output = OutputOnHost(out),
      .call = [&] { return EnqueueCopy(out.data(), in.data(), kBytes, stream); },
      .verify = [&] { return VerifyOnHost(out, values); },
  });
}

// Sends one array to `far` memory while it fetches another from there.
absl::StatusOr<Samples> BothWays(Harness& harness, std::span<float> far) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const size_t count = far.size() / 2;
  const size_t bytes = count * sizeof(float);
  const RandomArray sent = {.seed = harness.seed(), .bits = 24};
  const RandomArray fetched = {.seed = harness.seed() + 1, .bits = 24};
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(count, sent, stream));
  ASSIGN_OR_RETURN(const auto out, RandomOnDevice(count, fetched, stream));
  RETURN_IF_ERROR(EnqueueCopy(far.data() + count, out.data(), bytes, stream));
  ASSIGN_OR_RETURN(const Lanes lanes, Lanes::Create(2, stream));
  const auto copy = [&](size_t lane, cudaStream_t on) {
    return lane == 0 ? EnqueueCopy(far.data(), in.data(), bytes, on)
                     : EnqueueCopy(out.data(), far.data() + count, bytes, on);
  };
  return harness.Measure({
      .work = 2 * bytes,
      .output = {.bytes = out.bytes()},
      .call = [&] { return lanes.Run(copy); },
      .verify = [&]() -> absl::Status {
        RETURN_IF_ERROR(VerifyOnDevice(out.span(), fetched, stream));
        RETURN_IF_ERROR(EnqueueCopy(out.data(), far.data(), bytes, stream));
        return VerifyOnDevice(out.span(), sent, stream);
      },
  });
}

absl::StatusOr<Samples> BothWaysWithHost(Harness& harness) {
  RETURN_IF_ERROR(harness.GetDevice().status());
  ASSIGN_OR_RETURN(const std::span<float> far, FloatsIn(HostMemory::kPinned, harness, 2 * kCount));
  return BothWays(harness, far);
}

absl::StatusOr<Samples> BothWaysWithPeer(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(const auto far, device->AllocateOnPeer(harness.peer(), 8 * kCount));
  return BothWays(harness, far.span());
}

absl::StatusOr<Samples> PeerLatency(Harness& harness) {
  constexpr size_t kCopies = 16;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed(), .bits = 24};
  ASSIGN_OR_RETURN(const auto far, device->AllocateOnPeer(harness.peer(), 1));
  ASSIGN_OR_RETURN(const auto in, RandomOnDevice(kCopies, values, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kCopies));
  size_t next = 0;
  return harness.Measure({
      .calls_per_sample = kCopies,
      .steps_per_call = 2,
      .queue_ahead = true,
      .output = {.bytes = out.bytes()},
      .call = [&]() -> absl::Status {
        next = (next + 1) % kCopies;
        RETURN_IF_ERROR(EnqueueCopy(far.data(), in.data() + next, sizeof(float), stream));
        return EnqueueCopy(out.data() + next, far.data(), sizeof(float), stream);
      },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

Benchmark OverTheBus(std::string name, std::string description, HostMemory memory,
                     Benchmark::Run run) {
  return {.name = std::move(name),
          .description = std::move(description),
          .unit = "B/s",
          .noise = kTransfer,
          .scope = Scope::kEachGpuInTurn,
          .allows_preloading = memory == HostMemory::kPinned,
          .run = std::move(run)};
}

}  // namespace

std::vector<Benchmark> TransferBenchmarks() {
  return {
      OverTheBus("transfer/h2d/pinned", "Copy 64 MiB of pinned memory to the GPU",
                 HostMemory::kPinned, ToDevice<HostMemory::kPinned>),
      OverTheBus("transfer/d2h/pinned", "Copy 64 MiB from the GPU to pinned memory",
                 HostMemory::kPinned, ToHost<HostMemory::kPinned>),
      OverTheBus("transfer/both/pinned", "Both of those at once", HostMemory::kPinned,
                 BothWaysWithHost),
      OverTheBus("transfer/h2d/pageable", "Copy 64 MiB of plain memory to the GPU",
                 HostMemory::kPageable, ToDevice<HostMemory::kPageable>),
      OverTheBus("transfer/d2h/pageable", "Copy 64 MiB from the GPU to plain memory",
                 HostMemory::kPageable, ToHost<HostMemory::kPageable>),
  };
}

std::vector<Benchmark> PeerBenchmarks() {
  return {
      {.name = "peer/bandwidth",
       .description = "Copy 256 MiB each way at once between two GPUs",
       .unit = "B/s",
       // Without NVLink, it crosses the host's bus.
       .noise = kGpuBoundTime,
       .scope = Scope::kEachPair,
       .run = BothWaysWithPeer},
      {.name = "peer/latency",
       .description = "Copy four bytes between two GPUs",
       .unit = "s",
       .noise = kHostBound,
       .scope = Scope::kEachPair,
       .run = PeerLatency},
  };
}

}  // namespace gpugate
