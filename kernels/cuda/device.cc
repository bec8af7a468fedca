#include "kernels/cuda/device.h"

#include <sched.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "kernels/libraries/driver.h"

namespace gpugate {
namespace {

// Best effort: virtual machines and containers often hide the topology or forbid those CPUs.
void PinToCpusOf(const std::string& pci_bus_id) {
  const absl::StatusOr<std::string> list =
      ReadFile(absl::StrCat("/sys/bus/pci/devices/", pci_bus_id, "/local_cpulist"));
  cpu_set_t allowed;
  if (!list.ok() || sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;

  cpu_set_t near;
  CPU_ZERO(&near);
  for (const std::string_view range : absl::StrSplit(*list, ',')) {
    const std::pair<std::string_view, std::string_view> ends = absl::StrSplit(range, '-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.first, &first)) return;
    if (!absl::SimpleAtoi(ends.second, &last)) last = first;
    for (int cpu = first; cpu <= last; ++cpu) CPU_SET(cpu, &near);
  }
  CPU_AND(&near, &near, &allowed);
  if (CPU_COUNT(&near) > 0) sched_setaffinity(0, sizeof(near), &near);
}

// Makes `from` the current GPU. Where there is no direct path, copies go through the host.
absl::Status OpenPath(int from, int to) {
  int possible = 0;
  RETURN_IF_CUDA_ERROR(cudaSetDevice(from));
  RETURN_IF_CUDA_ERROR(cudaDeviceCanAccessPeer(&possible, from, to));
  if (possible == 0) return absl::OkStatus();
  const cudaError_t error = cudaDeviceEnablePeerAccess(to, 0);
  // Over PCIe, a GPU has at most eight peers.
  if (error == cudaErrorPeerAccessAlreadyEnabled || error == cudaErrorTooManyPeers) {
    cudaGetLastError();
    return absl::OkStatus();
  }
  return CudaStatus(error, "cudaDeviceEnablePeerAccess");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(const std::string& uuid) {
  const DriverReport driver = StartDriver();
  if (!driver.error.empty()) return absl::InternalError(driver.error);
  // The agent shows a runner only the one MIG instance, which CUDA knows by its parent's UUID.
  const auto gpu = uuid.starts_with("MIG-") && driver.gpus.size() == 1
                       ? driver.gpus.begin()
                       : std::ranges::find(driver.gpus, uuid, &CudaGpu::uuid);
  if (gpu == driver.gpus.end()) return absl::NotFoundError("CUDA does not see this GPU");
  // Before the context exists, so that its threads and memory are near the GPU too.
  PinToCpusOf(gpu->pci_bus_id);

  const auto ordinal = static_cast<int>(gpu - driver.gpus.begin());
  RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal));
  auto device = absl::WrapUnique(new Device);
  ASSIGN_OR_RETURN(device->stream_, CreateStream());
  RETURN_IF_CUDA_ERROR(
      cudaDeviceGetAttribute(&device->multiprocessors_, cudaDevAttrMultiProcessorCount, ordinal));
  device->ordinal_ = ordinal;
  device->architecture_ = (10 * gpu->major) + gpu->minor;
  device->memory_bytes_ = gpu->memory_bytes;
  return device;
}

size_t Device::FreeBytes() {
  size_t free = 0;
  size_t total = 0;
  // The next call reports a broken context.
  CudaStatus(cudaMemGetInfo(&free, &total), "").IgnoreError();
  return free;
}

const DeviceFacts& Device::Facts() {
  if (facts_.architecture != 0) return facts_;
  facts_ = {.architecture = architecture_, .multiprocessors = multiprocessors_};
  cudaDeviceGetAttribute(&facts_.top_clock_khz, cudaDevAttrClockRate, ordinal_);
  cudaDeviceGetAttribute(&facts_.memory_clock_khz, cudaDevAttrMemoryClockRate, ordinal_);
  cudaDeviceGetAttribute(&facts_.memory_bus_bits, cudaDevAttrGlobalMemoryBusWidth, ordinal_);
  cudaGetLastError();  // An attribute that the driver does not give stays zero.
  return facts_;
}

absl::StatusOr<DeviceBuffer<float>> Device::AllocateOnPeer(const std::string& uuid,
                                                           size_t count) const {
  const DriverReport driver = StartDriver();
  const auto gpu = std::ranges::find(driver.gpus, uuid, &CudaGpu::uuid);
  if (gpu == driver.gpus.end()) return absl::NotFoundError("CUDA does not see the other GPU");
  const auto peer = static_cast<int>(gpu - driver.gpus.begin());
  const absl::Cleanup come_back = [this] { cudaSetDevice(ordinal_); };
  RETURN_IF_ERROR(OpenPath(ordinal_, peer));
  RETURN_IF_ERROR(OpenPath(peer, ordinal_));
  return DeviceBuffer<float>::Allocate(count);
}

}  // namespace gpugate
