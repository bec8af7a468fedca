// What the driver charges for the calls that frameworks and MPI make all the time.

#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/driver_api.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr size_t kFloats = 200;

// Times `call`, which must return the number that it is given.
absl::StatusOr<Samples> Echoes(Harness& harness, int calls_per_sample,
                               absl::FunctionRef<absl::StatusOr<float>(float)> call) {
  const RandomArray values = {.seed = harness.seed()};
  std::vector<float> out(calls_per_sample);
  size_t next = 0;
  return harness.Measure({
      .timer = Timer::kHostClock,
      .samples = kDriverCostSamples,
      .calls_per_sample = calls_per_sample,
      .output = OutputOnHost(out),
      .call = [&]() -> absl::Status {
        ASSIGN_OR_RETURN(out[next], call(values[next]));
        next = (next + 1) % out.size();
        return absl::OkStatus();
      },
      .verify = [&] { return VerifyOnHost(out, values); },
  });
}

// MPI asks this of every buffer. The driver answers for plain host memory by refusing.
absl::StatusOr<Samples> PointerAttribute(Harness& harness, bool on_device) {
  RETURN_IF_ERROR(harness.GetDevice().status());
  ASSIGN_OR_RETURN(const ContextApi* api, LoadContextApi());
  ASSIGN_OR_RETURN(const auto device_memory, DeviceBuffer<float>::Allocate(kFloats));
  const std::vector<float> host_memory(kFloats);
  const auto pointer =
      reinterpret_cast<CUdeviceptr>(on_device ? device_memory.data() : host_memory.data());
  // A refusal takes ten times as long.
  return Echoes(harness, /*calls_per_sample=*/on_device ? 1000 : 250,
                [&](float number) -> absl::StatusOr<float> {
                  unsigned type = 0;
                  const CUresult result =
                      api->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
                  if (result != CUDA_ERROR_INVALID_VALUE) {
                    RETURN_IF_ERROR(DriverStatus(result, "cuPointerGetAttribute"));
                  }
                  if ((type == CU_MEMORYTYPE_DEVICE) == on_device) return number;
                  return WrongResult(absl::StrCat("the driver gives the memory's type as ", type));
                });
}

absl::StatusOr<Samples> RoundTrip(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  ASSIGN_OR_RETURN(const Event done, CreateEvent(cudaEventDisableTiming));
  ASSIGN_OR_RETURN(const auto here, PinnedBuffer<float>::Allocate(2));
  ASSIGN_OR_RETURN(const auto there, DeviceBuffer<float>::Allocate(1));
  return Echoes(harness, /*calls_per_sample=*/40, [&](float number) -> absl::StatusOr<float> {
    here.data()[0] = number;
    RETURN_IF_ERROR(EnqueueCopy(there.data(), here.data(), sizeof(float), stream));
    RETURN_IF_ERROR(EnqueueCopy(here.data() + 1, there.data(), sizeof(float), stream));
    RETURN_IF_CUDA_ERROR(cudaEventRecord(done.get(), stream));
    RETURN_IF_CUDA_ERROR(cudaEventSynchronize(done.get()));
    return here.data()[1];
  });
}

// The last allocation is verified by using all of it.
template <typename Memory>
absl::StatusOr<Samples> Allocate(Harness& harness, size_t bytes) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(bytes / sizeof(float)));
  Memory memory;
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 1,
      .samples = 7,
      .output = {.bytes = out.bytes()},
      .call = [&]() -> absl::Status {
        memory = {};
        ASSIGN_OR_RETURN(memory, Memory::Allocate(out.size()));
        return absl::OkStatus();
      },
      .redo = [&]() -> absl::Status {
        RETURN_IF_CUDA_ERROR(LaunchFill(ViewOf(memory.span()), values, stream));
        return EnqueueCopy(out.data(), memory.data(), bytes, stream);
      },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

// Measures the memory that a second context takes. The first cannot be measured, because others may
// have been using the GPU before it was made.
absl::StatusOr<Samples> ContextMemory(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(const ContextApi* api, LoadContextApi());
  const RandomArray values = {.seed = harness.seed()};
  std::vector<float> out(kFloats);
  size_t before = 0;
  size_t after = 0;
  const auto open_and_use = [&]() -> absl::Status {
    size_t total = 0;
    CUcontext context = nullptr;
    RETURN_IF_CUDA_ERROR(cudaMemGetInfo(&before, &total));
    if (const CUresult made = api->cuCtxCreate_v2(&context, 0, device->ordinal());
        made != CUDA_SUCCESS) {
      return Skipped(DriverStatus(made, "making a second context").message());
    }
    const absl::Cleanup close = [&] { api->cuCtxDestroy_v2(context); };
    RETURN_IF_CUDA_ERROR(cudaMemGetInfo(&after, &total));
    ASSIGN_OR_RETURN(const auto filled, RandomOnDevice(out.size(), values, nullptr));
    RETURN_IF_CUDA_ERROR(
        cudaMemcpy(out.data(), filled.data(), filled.bytes().size(), cudaMemcpyDefault));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(harness
                      .Measure({.timer = Timer::kHostClock,
                                .warm_ups = 0,
                                .samples = 1,
                                .output = OutputOnHost(out),
                                .call = open_and_use,
                                .verify = [&] { return VerifyOnHost(out, values); }})
                      .status());
  if (after >= before) return Skipped("another program freed memory meanwhile");
  return Samples{static_cast<double>(before - after)};
}

Benchmark Call(std::string name, std::string description, Benchmark::Run run,
               Noise noise = kCoreBound, int revision = 1) {
  return {.name = std::move(name),
          .description = std::move(description),
          .unit = "s",
          .noise = noise,
          .scope = Scope::kEachGpuInTurn,  // They take the driver's locks.
          .revision = revision,
          .run = std::move(run)};
}

}  // namespace

std::vector<Benchmark> DriverCallBenchmarks() {
  return {
      Call(
          "driver/pointer/host", "cuPointerGetAttribute on plain host memory",
          [](Harness& harness) { return PointerAttribute(harness, /*on_device=*/false); },
          DriverCost(1), /*revision=*/2),
      Call(
          "driver/pointer/device", "cuPointerGetAttribute on device memory",
          [](Harness& harness) { return PointerAttribute(harness, /*on_device=*/true); },
          DriverCost(1.2F), /*revision=*/2),
      Call("driver/round_trip", "Copy four bytes in and out, and wait on an event", RoundTrip,
           DriverCost(0.45F), /*revision=*/2),
      Call("memory/allocate/device", "Free and allocate 64 MiB on the GPU",
           [](Harness& harness) { return Allocate<DeviceBuffer<float>>(harness, 64 * kMiB); }),
      Call("memory/allocate/pinned", "Free and allocate 8 MiB of pinned memory",
           [](Harness& harness) { return Allocate<PinnedBuffer<float>>(harness, 8 * kMiB); }),
      {.name = "memory/context",
       .description = "The GPU memory that a context takes",
       .unit = "B",
       .noise = kGpuBoundTime,
       .run = ContextMemory},
  };
}

}  // namespace gpugate
