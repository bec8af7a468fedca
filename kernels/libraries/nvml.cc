#include "kernels/libraries/nvml.h"

#include <array>
#include <cstdint>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "kernels/libraries/nvml_api.h"

namespace gpugate {
namespace {

std::string Text(nvmlReturn_t (*get)(nvmlDevice_t, char*, unsigned), nvmlDevice_t device) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> text = {};
  return get(device, text.data(), text.size()) == NVML_SUCCESS ? Printable(text.data()) : "";
}

v1::MigInstance DescribeInstance(const NvmlApi& api, nvmlDevice_t device) {
  v1::MigInstance instance;
  instance.set_uuid(api.Uuid(device));
  // Its name is the parent's, then "MIG" and the profile.
  const std::string name = Text(api.nvmlDeviceGetName, device);
  instance.set_profile(name.substr(name.rfind(' ') + 1));
  // Only root may read the placement itself. These two ids follow from it, so they stand in for it.
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
  api.nvmlDeviceGetGpuInstanceId(device, &gpu_instance);
  api.nvmlDeviceGetComputeInstanceId(device, &compute_instance);
  instance.set_placement(absl::StrCat(gpu_instance, ".", compute_instance));
  if (nvmlMemory_t memory; api.nvmlDeviceGetMemoryInfo(device, &memory) == NVML_SUCCESS) {
    instance.set_memory_bytes(memory.total);
  }
  return instance;
}

v1::Gpu DescribeGpu(const NvmlApi& api, nvmlDevice_t device) {
  v1::Gpu gpu;
  gpu.set_uuid(api.Uuid(device));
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
  if (const auto links = api.LinksThatAreUp(device))
    gpu.set_nvlinks(static_cast<int>(links->size()));
  for (nvmlDevice_t instance : api.MigInstances(device)) {
    *gpu.add_mig_instances() = DescribeInstance(api, instance);
  }
  return gpu;
}

bool HasDisplay(const NvmlApi& api, nvmlDevice_t device) {
  nvmlEnableState_t active = NVML_FEATURE_DISABLED;
  api.nvmlDeviceGetDisplayActive(device, &active);
  // A display server with no screen shows only as a graphics process. Listing those into an empty
  // buffer fails if there is one.
  unsigned room = 0;
  return active == NVML_FEATURE_ENABLED ||
         api.nvmlDeviceGetGraphicsRunningProcesses_v3(device, &room, nullptr) ==
             NVML_ERROR_INSUFFICIENT_SIZE;
}

bool HasProcess(const NvmlApi& api, nvmlDevice_t device) {
  unsigned room = 0;
  return api.nvmlDeviceGetComputeRunningProcesses_v3(device, &room, nullptr) ==
         NVML_ERROR_INSUFFICIENT_SIZE;
}

bool IsNumaNode(const NvmlApi& api, nvmlDevice_t device) {
  unsigned node = 0;
  return api.nvmlDeviceGetNumaNodeId != nullptr &&
         api.nvmlDeviceGetNumaNodeId(device, &node) == NVML_SUCCESS;
}

std::optional<int> ReadCelsius(const NvmlApi& api, nvmlDevice_t device) {
  if (nvmlTemperature_t reading = {.version = nvmlTemperature_v1,
                                   .sensorType = NVML_TEMPERATURE_GPU};
      api.nvmlDeviceGetTemperatureV != nullptr &&
      api.nvmlDeviceGetTemperatureV(device, &reading) == NVML_SUCCESS) {
    return reading.temperature;
  }
  if (unsigned degrees = 0;
      api.nvmlDeviceGetTemperature != nullptr &&
      api.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &degrees) == NVML_SUCCESS) {
    return degrees;
  }
  return std::nullopt;
}

}  // namespace

std::vector<nvmlDevice_t> NvmlApi::Gpus() const {
  std::vector<nvmlDevice_t> gpus;
  unsigned count = 0;
  nvmlDeviceGetCount_v2(&count);
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t gpu = nullptr;
    if (nvmlDeviceGetHandleByIndex_v2(index, &gpu) == NVML_SUCCESS) gpus.push_back(gpu);
  }
  return gpus;
}

std::vector<nvmlDevice_t> NvmlApi::MigInstances(nvmlDevice_t gpu) const {
  std::vector<nvmlDevice_t> instances;
  unsigned most = 0;
  nvmlDeviceGetMaxMigDeviceCount(gpu, &most);
  for (unsigned index = 0; index < most; ++index) {
    nvmlDevice_t instance = nullptr;
    if (nvmlDeviceGetMigDeviceHandleByIndex(gpu, index, &instance) == NVML_SUCCESS) {
      instances.push_back(instance);
    }
  }
  return instances;
}

std::optional<std::vector<unsigned>> NvmlApi::LinksThatAreUp(nvmlDevice_t gpu) const {
  std::optional<std::vector<unsigned>> links;
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
    nvmlEnableState_t state = NVML_FEATURE_DISABLED;
    if (nvmlDeviceGetNvLinkState(gpu, link, &state) != NVML_SUCCESS) continue;
    if (!links) links.emplace();
    if (state == NVML_FEATURE_ENABLED) links->push_back(link);
  }
  return links;
}

std::string NvmlApi::Uuid(nvmlDevice_t device) const { return Text(nvmlDeviceGetUUID, device); }

absl::StatusOr<const NvmlApi*> StartNvml() {
  ASSIGN_OR_RETURN(const NvmlApi* api, LoadOnce<NvmlApi>({"libnvidia-ml.so.1"}));
  // After the first time, this only counts a reference.
  const nvmlReturn_t status = api->nvmlInit_v2();
  if (status == NVML_SUCCESS) return api;
  return absl::InternalError(absl::StrCat("NVML cannot start: ", api->nvmlErrorString(status)));
}

absl::StatusOr<NvmlReport> AskNvml() {
  ASSIGN_OR_RETURN(const NvmlApi* api, StartNvml());
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version = {};
  api->nvmlSystemGetDriverVersion(version.data(), version.size());
  NvmlReport report = {.driver_version = Printable(version.data())};
  for (nvmlDevice_t device : api->Gpus()) {
    v1::Gpu gpu = DescribeGpu(*api, device);
    if (!gpu.uuid().empty()) report.gpus.push_back(std::move(gpu));
    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    api->nvmlDeviceGetComputeMode(device, &mode);
    report.exclusive |= mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
  }
  return report;
}

std::map<std::string, GpuLoad> ReadLoads() {
  const NvmlApi* api = StartNvml().value_or(nullptr);
  if (api == nullptr) return {};
  std::map<std::string, GpuLoad> loads;
  for (nvmlDevice_t gpu : api->Gpus()) {
    std::vector<nvmlDevice_t> devices = api->MigInstances(gpu);
    if (devices.empty()) devices = {gpu};
    for (nvmlDevice_t device : devices) {
      nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
      if (api->nvmlDeviceGetMemoryInfo_v2(device, &memory) != NVML_SUCCESS) continue;
      nvmlUtilization_t utilisation = {};
      api->nvmlDeviceGetUtilizationRates(device, &utilisation);
      loads[api->Uuid(device)] = {.used_bytes = memory.used,
                                  .total_bytes = memory.total,
                                  .utilisation_percent = utilisation.gpu,
                                  .has_display = HasDisplay(*api, device),
                                  .has_process = HasProcess(*api, device),
                                  .is_mig_instance = device != gpu,
                                  .keeps_pages = IsNumaNode(*api, gpu)};
    }
  }
  return loads;
}

std::optional<v1::Conditions> ReadConditions(const std::string& uuid) {
  return ReadConditions(StartNvml().value_or(nullptr), uuid);
}

std::optional<v1::Conditions> ReadConditions(const NvmlApi* api, const std::string& uuid) {
  nvmlDevice_t device = nullptr;
  unsigned sm_clock = 0;
  unsigned memory_clock = 0;
  if (api == nullptr || api->nvmlDeviceGetHandleByUUID(uuid.c_str(), &device) != NVML_SUCCESS ||
      api->nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &sm_clock) != NVML_SUCCESS ||
      api->nvmlDeviceGetClockInfo(device, NVML_CLOCK_MEM, &memory_clock) != NVML_SUCCESS) {
    return std::nullopt;
  }
  v1::Conditions conditions;
  conditions.set_sm_clock_mhz(static_cast<int>(sm_clock));
  conditions.set_memory_clock_mhz(static_cast<int>(memory_clock));
  if (const std::optional<int> celsius = ReadCelsius(*api, device))
    conditions.set_temperature_celsius(*celsius);
  if (unsigned milliwatts = 0; api->nvmlDeviceGetPowerUsage(device, &milliwatts) == NVML_SUCCESS) {
    conditions.set_power_watts(static_cast<int>(milliwatts / 1000));
  }
  if (unsigned lanes = 0; api->nvmlDeviceGetCurrPcieLinkWidth(device, &lanes) == NVML_SUCCESS) {
    conditions.set_pcie_width(static_cast<int>(lanes));
  }
  uint64_t reasons = 0;
  auto* const get_reasons =
      api->get_event_reasons != nullptr ? api->get_event_reasons : api->get_throttle_reasons;
  if (get_reasons == nullptr || get_reasons(device, &reasons) != NVML_SUCCESS) return conditions;
  for (const auto& [mask, name] : std::initializer_list<std::pair<uint64_t, const char*>>{
           {nvmlClocksEventReasonSwPowerCap, "power cap"},
           {nvmlClocksEventReasonSwThermalSlowdown, "thermal"},
           {nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"}}) {
    if ((reasons & mask) != 0) conditions.add_throttle_reasons(name);
  }
  return conditions;
}

}  // namespace gpugate
