#include "kernels/probe.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "kernels/libraries/cublaslt.h"
#include "kernels/libraries/driver.h"
#include "kernels/libraries/nccl.h"
#include "kernels/libraries/nvml.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct CudnnApi {
  SharedLibrary library;
  size_t (*get_version)() = library.Find<size_t()>("cudnnGetVersion");
};

absl::StatusOr<const CudnnApi*> LoadCudnn() {
  return LoadOnce<CudnnApi>({"libcudnn.so.9", "libcudnn.so.8"});
}

// NVIDIA packs a version as major * `major_scale` + minor * 100 + patch.
std::string Dotted(size_t code, size_t major_scale) {
  return absl::StrCat(code / major_scale, ".", code % major_scale / 100, ".", code % 100);
}

std::string CudaRelease(size_t code) { return absl::StrCat(code / 1000, ".", code % 1000 / 10); }

// NVML knows every GPU and more about each; CUDA knows which of them this process may use.
void ListGpus(const DriverReport& driver, std::vector<v1::Gpu> gpus, runner::v1::Machine& machine) {
  // If CUDA cannot start, no GPU is merely hidden: each must fail.
  const bool filtered = driver.error.empty() && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  for (v1::Gpu& gpu : gpus) {
    gpu.set_hidden(filtered && std::ranges::count(driver.gpus, gpu.uuid(), &CudaGpu::uuid) == 0);
  }
  for (const CudaGpu& seen : driver.gpus) {
    if (std::ranges::count(gpus, seen.uuid, &v1::Gpu::uuid) > 0) continue;
    v1::Gpu& gpu = gpus.emplace_back();
    gpu.set_uuid(seen.uuid);
    gpu.set_model(Printable(seen.model));
    gpu.set_pci_bus_id(seen.pci_bus_id);
    gpu.set_compute_capability(absl::StrCat(seen.major, ".", seen.minor));
    gpu.set_memory_bytes(seen.memory_bytes);
  }
  machine.mutable_gpus()->Assign(gpus.begin(), gpus.end());
}

}  // namespace

runner::v1::Machine Probe() {
  runner::v1::Machine machine;
  const NvmlReport nvml = AskNvml().value_or(NvmlReport());
  const DriverReport driver = StartDriver();
  ListGpus(driver, nvml.gpus, machine);
  if (!driver.no_gpu || !machine.gpus().empty()) machine.set_cuda_error(Printable(driver.error));
  if (driver.status) machine.set_cuda_status(*driver.status);
  if (driver.newest_cuda > 0) machine.set_newest_cuda(CudaRelease(driver.newest_cuda));

  // With no GPU they play no part in any trial. One that will not load fails its own benchmarks.
  if (!machine.gpus().empty()) {
    LoadCublasLt().IgnoreError();
    NcclVersion().IgnoreError();
    LoadCudnn().IgnoreError();
  }
  *machine.mutable_stack() = LoadedLibraries();
  if (!nvml.driver_version.empty()) {
    (*machine.mutable_stack()->mutable_versions())["driver"] = nvml.driver_version;
  }
  return machine;
}

v1::Stack LoadedLibraries() {
  v1::Stack stack;
  auto& versions = *stack.mutable_versions();
  const auto is_mapped = [&](const char* component, const char* stem) {
    const std::string path = MappedPath(stem);
    if (!path.empty()) (*stack.mutable_paths())[component] = Printable(path);
    return !path.empty();
  };
  is_mapped("driver", "libcuda");
  if (is_mapped("cublas", "libcublasLt")) {
    if (const auto api = LoadCublasLt(); api.ok()) {
      const size_t code = (*api)->cublasLtGetVersion();
      versions["cublas"] = Dotted(code, code < 100'000 ? 1000 : 10'000);
      versions["cuda"] = CudaRelease((*api)->cublasLtGetCudartVersion());
    }
  }
  if (is_mapped("nccl", "libnccl")) {
    if (const auto code = NcclVersion(); code.ok()) {
      versions["nccl"] = Dotted(*code, *code < 10'000 ? 1000 : 10'000);
    }
  }
  if (is_mapped("cudnn", "libcudnn")) {
    if (const auto api = LoadCudnn(); api.ok()) {
      const size_t code = (*api)->get_version();
      versions["cudnn"] = Dotted(code, code < 10'000 ? 1000 : 10'000);
    }
  }
  return stack;
}

}  // namespace gpugate
