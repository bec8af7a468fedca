// The two allocators that serving systems grow and shrink their caches with.

#include <array>
#include <bit>

#include "absl/cleanup/cleanup.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/latency_kernels.h"
#include "kernels/cuda/driver_api.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"

namespace gpugate {
namespace {

// Passes a value through new memory. One that arrives shows that the memory was there.
absl::Status PassThrough(float value, void* memory, float* out, cudaStream_t stream) {
  RETURN_IF_CUDA_ERROR(LaunchStore(value, static_cast<float*>(memory), stream));
  return EnqueueCopy(out, memory, sizeof(float), stream);
}

// The pool keeps what is freed, as the frameworks have it do. The time is for one block.
absl::StatusOr<Samples> StreamOrdered(Harness& harness) {
  constexpr int kBlocks = 64;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  int has_pools = 0;
  RETURN_IF_CUDA_ERROR(
      cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device->ordinal()));
  if (has_pools == 0) return Skipped("this GPU has no memory pools");
  const cudaMemPoolProps properties = {
      .allocType = cudaMemAllocationTypePinned,
      .location = {.type = cudaMemLocationTypeDevice, .id = device->ordinal()}};
  cudaMemPool_t created = nullptr;
  RETURN_IF_CUDA_ERROR(cudaMemPoolCreate(&created, &properties));
  const std::unique_ptr<CUmemPoolHandle_st, CudaDeleter<cudaMemPoolDestroy>> pool(created);
  uint64_t kept = UINT64_MAX;
  RETURN_IF_CUDA_ERROR(cudaMemPoolSetAttribute(pool.get(), cudaMemPoolAttrReleaseThreshold, &kept));
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kBlocks));
  const auto cycle = [&](bool uses) -> absl::Status {
    std::array<void*, kBlocks> blocks = {};
    for (size_t i = 0; i < kBlocks; ++i) {
      RETURN_IF_CUDA_ERROR(
          cudaMallocFromPoolAsync(&blocks[i], size_t{4096} << (i % 12), pool.get(), stream));
    }
    for (size_t i = 0; i < kBlocks; ++i) {
      if (uses) {
        RETURN_IF_ERROR(PassThrough(values[i], blocks[i], out.data() + i, stream));
      }
      RETURN_IF_CUDA_ERROR(cudaFreeAsync(blocks[i], stream));
    }
    return CudaStatus(cudaStreamSynchronize(stream), "allocating");
  };
  return harness.Measure({
      .timer = Timer::kHostClock,
      .samples = kDriverCostSamples,
      .calls_per_sample = 4,
      .steps_per_call = kBlocks,
      .output = {.bytes = out.bytes()},
      .call = [&] { return cycle(/*uses=*/false); },
      .redo = [&] { return cycle(/*uses=*/true); },
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

// Backs a range of addresses with a page, and takes that away again. The time is for one page.
absl::StatusOr<Samples> VirtualMemory(Harness& harness) {
  constexpr int kPages = 4;
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(const ContextApi* api, LoadContextApi());
  cudaStream_t stream = device->stream();
  int is_supported = 0;
  api->cuDeviceGetAttribute(&is_supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                            device->ordinal());
  if (is_supported == 0) return Skipped("this GPU does not let programs manage its virtual memory");
  const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal()};
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = location};
  const CUmemAccessDesc access = {.location = location,
                                  .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t page = 0;
  RETURN_IF_ERROR(DriverStatus(
      api->cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "sizing a page"));
  CUdeviceptr start = 0;
  RETURN_IF_ERROR(DriverStatus(api->cuMemAddressReserve(&start, kPages * page, 0, 0, 0),
                               "reserving addresses"));
  const absl::Cleanup give_back = [&] { api->cuMemAddressFree(start, kPages * page); };
  const RandomArray values = {.seed = harness.seed()};
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(kPages));
  const auto cycle = [&]() -> absl::Status {
    for (size_t i = 0; i < kPages; ++i) {
      const CUdeviceptr address = start + (i * page);
      CUmemGenericAllocationHandle memory = 0;
      RETURN_IF_ERROR(DriverStatus(api->cuMemCreate(&memory, page, &properties, 0), "cuMemCreate"));
      // The mapping keeps it alive.
      const absl::Cleanup release = [&] { api->cuMemRelease(memory); };
      RETURN_IF_ERROR(DriverStatus(api->cuMemMap(address, page, 0, memory, 0), "cuMemMap"));
      RETURN_IF_ERROR(
          DriverStatus(api->cuMemSetAccess(address, page, &access, 1), "cuMemSetAccess"));
      RETURN_IF_ERROR(
          PassThrough(values[i], std::bit_cast<void*>(address), out.data() + i, stream));
    }
    RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream));
    return DriverStatus(api->cuMemUnmap(start, kPages * page), "cuMemUnmap");
  };
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 1,
      .steps_per_call = kPages,
      .output = {.bytes = out.bytes()},
      .call = cycle,
      .verify = [&] { return VerifyOnDevice(out.span(), values, stream); },
  });
}

}  // namespace

std::vector<Benchmark> AllocatorBenchmarks() {
  return {
      {.name = "allocator/stream_ordered",
       .description = "Take a block of 4 KiB to 8 MiB from a stream's pool, and free it",
       .unit = "s",
       .noise = kCoreBound,
       .run = StreamOrdered},
      {.name = "allocator/virtual",
       .description = "Create, map, use and unmap a page of virtual memory",
       .unit = "s",
       .noise = kCoreBound,
       .scope = Scope::kEachGpuInTurn,
       .run = VirtualMemory},
  };
}

}  // namespace gpugate
