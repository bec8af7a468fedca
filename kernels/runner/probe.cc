#include "kernels/runner/probe.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "kernels/libraries/cublaslt.h"
#include "kernels/libraries/cudnn.h"
#include "kernels/libraries/cufft.h"
#include "kernels/libraries/cusparselt.h"
#include "kernels/libraries/cutensor.h"
#include "kernels/libraries/driver.h"
#include "kernels/libraries/nccl.h"
#include "kernels/libraries/nvml.h"
#include "kernels/libraries/nvrtc.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

// NVIDIA packs a version as major * `major_scale` + minor * 100 + patch.
std::string Dotted(size_t code, size_t major_scale) {
  return absl::StrCat(code / major_scale, ".", code % major_scale / 100, ".", code % 100);
}

std::string CudaRelease(size_t code) { return absl::StrCat(code / 1000, ".", code % 1000 / 10); }

absl::StatusOr<std::string> Unpack(const absl::StatusOr<size_t>& code,
                                   size_t first_with_wide_minor) {
  if (!code.ok()) return code.status();
  return Dotted(*code, *code < first_with_wide_minor ? 1000 : 10'000);
}

absl::StatusOr<std::string> CublasVersion() {
  ASSIGN_OR_RETURN(const CublasLtApi* api, LoadCublasLt());
  return Unpack(api->cublasLtGetVersion(), 100'000);
}

struct Component {
  const char* name;
  const char* stem;
  absl::StatusOr<std::string> (*version)();  // Loads it.
};

constexpr std::array<Component, 7> kComponents = {{
    {"cublas", "libcublasLt", CublasVersion},
    {"nccl", "libnccl", [] { return Unpack(NcclVersion(), 10'000); }},
    {"cudnn", "libcudnn", [] { return Unpack(CudnnVersion(), 10'000); }},
    {"cufft", "libcufft", CufftVersion},
    {"nvrtc", "libnvrtc", NvrtcVersion},
    {"cusparselt", "libcusparseLt", CusparseLtVersion},
    {"cutensor", "libcutensor", [] { return Unpack(CutensorVersion(), 10'000); }},
}};

// CUDA shows a process only one MIG instance, and so cannot say which ones are allowed.
void HideInstances(std::string_view allowed, v1::Gpu& gpu) {
  const bool by_instance = absl::StrContains(allowed, "MIG-");
  for (v1::MigInstance& instance : *gpu.mutable_mig_instances()) {
    instance.set_hidden(by_instance ? !absl::StrContains(allowed, instance.uuid()) : gpu.hidden());
  }
}

// NVML knows every GPU and more about each; CUDA knows which of them this process may use.
void ListGpus(const DriverReport& driver, std::vector<v1::Gpu> gpus, runner::v1::Machine& machine) {
  // If CUDA cannot start, no GPU is marked as hidden, so that the benchmarks fail on each of them.
  const char* allowed = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool filtered = driver.error.empty() && allowed != nullptr;
  for (v1::Gpu& gpu : gpus) {
    gpu.set_hidden(filtered && std::ranges::count(driver.gpus, gpu.uuid(), &CudaGpu::uuid) == 0);
    if (filtered) HideInstances(allowed, gpu);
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

  // The libraries are loaded only if there is a GPU to use them. A library that does not load is
  // ignored here, and fails its own benchmarks later.
  if (!machine.gpus().empty()) {
    for (const Component& component : kComponents) component.version().IgnoreError();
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
  const std::string maps = ReadFile("/proc/self/maps").value_or("");
  const auto is_mapped = [&](const char* component, const char* stem) {
    const std::string path = MappedPath(maps, stem);
    if (!path.empty()) (*stack.mutable_paths())[component] = Printable(path);
    return !path.empty();
  };
  is_mapped("driver", "libcuda");
  for (const Component& component : kComponents) {
    if (!is_mapped(component.name, component.stem)) continue;
    if (const auto version = component.version(); version.ok()) versions[component.name] = *version;
  }
  if (versions.contains("cublas")) {
    versions["cuda"] = CudaRelease(LoadCublasLt().value()->cublasLtGetCudartVersion());
  }
  return stack;
}

}  // namespace gpugate
