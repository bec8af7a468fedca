#include "kernels/runner/probe.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "kernels/libraries/driver.h"
#include "kernels/libraries/nvml.h"
#include "kernels/runner/loaded_libraries.h"

namespace gpugate {
namespace {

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
  machine.set_exclusive(nvml.exclusive);
  if (!driver.no_gpu || !machine.gpus().empty()) machine.set_cuda_error(Printable(driver.error));
  if (driver.status) machine.set_cuda_status(*driver.status);
  if (driver.newest_cuda > 0) machine.set_newest_cuda(CudaRelease(driver.newest_cuda));

  if (!machine.gpus().empty()) LoadEveryLibrary();
  *machine.mutable_stack() = DescribeLoaded(LoadedFiles());
  if (!nvml.driver_version.empty()) {
    (*machine.mutable_stack()->mutable_versions())["driver"] = nvml.driver_version;
  }
  return machine;
}

}  // namespace gpugate
