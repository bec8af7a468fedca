#include "kernels/libraries/nvml.h"

#include <array>
#include <cstdint>

#include <nvml.h>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct NvmlApi {
  SharedLibrary library;
  GPUGATE_IMPORT(nvmlInit_v2);
  GPUGATE_IMPORT(nvmlErrorString);
  GPUGATE_IMPORT(nvmlSystemGetDriverVersion);
  GPUGATE_IMPORT(nvmlDeviceGetCount_v2);
  GPUGATE_IMPORT(nvmlDeviceGetHandleByIndex_v2);
  GPUGATE_IMPORT(nvmlDeviceGetUUID);
  GPUGATE_IMPORT(nvmlDeviceGetName);
  GPUGATE_IMPORT(nvmlDeviceGetVbiosVersion);
  GPUGATE_IMPORT(nvmlDeviceGetPciInfo_v3);
  GPUGATE_IMPORT(nvmlDeviceGetCudaComputeCapability);
  GPUGATE_IMPORT(nvmlDeviceGetMemoryInfo);
  GPUGATE_IMPORT(nvmlDeviceGetEccMode);
  GPUGATE_IMPORT(nvmlDeviceGetMigMode);
  GPUGATE_IMPORT(nvmlDeviceGetEnforcedPowerLimit);
  GPUGATE_IMPORT(nvmlDeviceGetMaxPcieLinkGeneration);
  GPUGATE_IMPORT(nvmlDeviceGetMaxPcieLinkWidth);
  GPUGATE_IMPORT(nvmlDeviceGetHandleByUUID);
  GPUGATE_IMPORT(nvmlDeviceGetClockInfo);
  GPUGATE_IMPORT(nvmlDeviceGetMemoryInfo_v2);
  GPUGATE_IMPORT(nvmlDeviceGetUtilizationRates);
  GPUGATE_IMPORT(nvmlDeviceGetDisplayActive);
  GPUGATE_IMPORT(nvmlDeviceGetGraphicsRunningProcesses_v3);
  // Deprecated, but its successor is not in driver 525.
  using GetReasons = nvmlReturn_t(nvmlDevice_t, uint64_t*);
  GetReasons* get_throttle_reasons =
      library.Find<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons");
};

std::string Text(nvmlReturn_t (*get)(nvmlDevice_t, char*, unsigned), nvmlDevice_t device) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> text = {};
  return get(device, text.data(), text.size()) == NVML_SUCCESS ? Printable(text.data()) : "";
}

v1::Gpu DescribeGpu(const NvmlApi& api, nvmlDevice_t device) {
  v1::Gpu gpu;
  gpu.set_uuid(Text(api.nvmlDeviceGetUUID, device));
  gpu.set_model(Text(api.nvmlDeviceGetName, device));
  gpu.set_vbios(Text(api.nvmlDeviceGetVbiosVersion, device));
  if (nvmlPciInfo_t pci; api.nvmlDeviceGetPciInfo_v3(device, &pci) == NVML_SUCCESS) {
    gpu.set_pci_bus_id(absl::StrFormat("%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device));
  }
  if (int major = 0, minor = 0;
      api.nvmlDeviceGetCudaComputeCapability(device, &major, &minor) == NVML_SUCCESS) {
    gpu.set_compute_capability(absl::StrCat(major, ".", minor));
  }
  if (nvmlMemory_t memory; api.nvmlDeviceGetMemoryInfo(device, &memory) == NVML_SUCCESS) {
    gpu.set_memory_bytes(memory.total);
  }
  if (nvmlEnableState_t now = {}, next = {};
      api.nvmlDeviceGetEccMode(device, &now, &next) == NVML_SUCCESS) {
    gpu.set_ecc_enabled(now == NVML_FEATURE_ENABLED);
  }
  if (unsigned now = 0, next = 0; api.nvmlDeviceGetMigMode(device, &now, &next) == NVML_SUCCESS) {
    gpu.set_mig_enabled(now == NVML_DEVICE_MIG_ENABLE);
  }
  if (unsigned limit = 0; api.nvmlDeviceGetEnforcedPowerLimit(device, &limit) == NVML_SUCCESS) {
    gpu.set_power_limit_watts(limit / 1e3);
  }
  if (unsigned generation = 0, width = 0;
      api.nvmlDeviceGetMaxPcieLinkGeneration(device, &generation) == NVML_SUCCESS &&
      api.nvmlDeviceGetMaxPcieLinkWidth(device, &width) == NVML_SUCCESS) {
    gpu.set_pcie_link(absl::StrCat("Gen", generation, " x", width));
  }
  return gpu;
}

bool HasDisplay(const NvmlApi& api, nvmlDevice_t device) {
  nvmlEnableState_t active = NVML_FEATURE_DISABLED;
  api.nvmlDeviceGetDisplayActive(device, &active);
  // A display server with no screen is seen only as a graphics process, for which there is no room.
  unsigned room = 0;
  return active == NVML_FEATURE_ENABLED ||
         api.nvmlDeviceGetGraphicsRunningProcesses_v3(device, &room, nullptr) ==
             NVML_ERROR_INSUFFICIENT_SIZE;
}

}  // namespace

absl::StatusOr<NvmlReport> AskNvml() {
  ASSIGN_OR_RETURN(const NvmlApi* api, LoadOnce<NvmlApi>({"libnvidia-ml.so.1"}));
  unsigned count = 0;
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version = {};
  nvmlReturn_t status = api->nvmlInit_v2();
  if (status == NVML_SUCCESS) {
    status = api->nvmlSystemGetDriverVersion(version.data(), version.size());
  }
  if (status == NVML_SUCCESS) status = api->nvmlDeviceGetCount_v2(&count);
  if (status != NVML_SUCCESS) {
    return absl::InternalError(absl::StrCat("NVML cannot start: ", api->nvmlErrorString(status)));
  }

  NvmlReport report = {.driver_version = Printable(version.data())};
  for (unsigned index = 0; index < count; ++index) {
    // A GPU that has fallen off the bus is left out, and the gate then reports it lost.
    nvmlDevice_t device = nullptr;
    if (api->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS) continue;
    v1::Gpu gpu = DescribeGpu(*api, device);
    if (!gpu.uuid().empty()) report.gpus.push_back(std::move(gpu));
  }
  return report;
}

std::map<std::string, GpuLoad> ReadLoads() {
  const NvmlApi* api = LoadOnce<NvmlApi>({"libnvidia-ml.so.1"}).value_or(nullptr);
  unsigned count = 0;
  if (api == nullptr || api->nvmlInit_v2() != NVML_SUCCESS ||
      api->nvmlDeviceGetCount_v2(&count) != NVML_SUCCESS) {
    return {};
  }
  std::map<std::string, GpuLoad> loads;
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t device = nullptr;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (api->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS ||
        api->nvmlDeviceGetMemoryInfo_v2(device, &memory) != NVML_SUCCESS) {
      continue;
    }
    nvmlUtilization_t utilisation = {};
    api->nvmlDeviceGetUtilizationRates(device, &utilisation);
    loads[Text(api->nvmlDeviceGetUUID, device)] = {.used_bytes = memory.used,
                                                   .total_bytes = memory.total,
                                                   .utilisation_percent = utilisation.gpu,
                                                   .has_display = HasDisplay(*api, device)};
  }
  return loads;
}

std::optional<v1::Conditions> ReadConditions(const std::string& uuid) {
  const NvmlApi* api = LoadOnce<NvmlApi>({"libnvidia-ml.so.1"}).value_or(nullptr);
  nvmlDevice_t device = nullptr;
  unsigned sm_clock = 0;
  unsigned memory_clock = 0;
  // After the first, starting NVML only counts a reference.
  if (api == nullptr || api->nvmlInit_v2() != NVML_SUCCESS ||
      api->nvmlDeviceGetHandleByUUID(uuid.c_str(), &device) != NVML_SUCCESS ||
      api->nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &sm_clock) != NVML_SUCCESS ||
      api->nvmlDeviceGetClockInfo(device, NVML_CLOCK_MEM, &memory_clock) != NVML_SUCCESS) {
    return std::nullopt;
  }
  v1::Conditions conditions;
  conditions.set_sm_clock_mhz(static_cast<int>(sm_clock));
  conditions.set_memory_clock_mhz(static_cast<int>(memory_clock));
  uint64_t reasons = 0;
  if (api->get_throttle_reasons(device, &reasons) != NVML_SUCCESS) return conditions;
  for (const auto& [mask, name] : std::initializer_list<std::pair<uint64_t, const char*>>{
           {nvmlClocksEventReasonSwPowerCap, "power cap"},
           {nvmlClocksEventReasonSwThermalSlowdown, "thermal"},
           {nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"}}) {
    if ((reasons & mask) != 0) conditions.add_throttle_reasons(name);
  }
  return conditions;
}

}  // namespace gpugate
