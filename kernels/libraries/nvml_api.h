#ifndef GPUGATE_KERNELS_LIBRARIES_NVML_API_H_
#define GPUGATE_KERNELS_LIBRARIES_NVML_API_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nvml.h>

#include "absl/status/statusor.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {

struct NvmlApi {
  SharedLibrary library;
  GPUGATE_IMPORT(nvmlInit_v2);
  GPUGATE_IMPORT(nvmlErrorString);
  GPUGATE_IMPORT(nvmlSystemGetDriverVersion);
  GPUGATE_IMPORT(nvmlDeviceGetCount_v2);
  GPUGATE_IMPORT(nvmlDeviceGetHandleByIndex_v2);
  GPUGATE_IMPORT(nvmlDeviceGetHandleByUUID);
  GPUGATE_IMPORT(nvmlDeviceGetUUID);
  GPUGATE_IMPORT(nvmlDeviceGetName);
  GPUGATE_IMPORT(nvmlDeviceGetVbiosVersion);
  GPUGATE_IMPORT(nvmlDeviceGetPciInfo_v3);
  GPUGATE_IMPORT(nvmlDeviceGetCudaComputeCapability);
  GPUGATE_IMPORT(nvmlDeviceGetMemoryInfo);
  GPUGATE_IMPORT(nvmlDeviceGetMemoryInfo_v2);
  GPUGATE_IMPORT(nvmlDeviceGetEccMode);
  GPUGATE_IMPORT(nvmlDeviceGetEnforcedPowerLimit);
  GPUGATE_IMPORT(nvmlDeviceGetMaxPcieLinkGeneration);
  GPUGATE_IMPORT(nvmlDeviceGetMaxPcieLinkWidth);
  GPUGATE_IMPORT(nvmlDeviceGetCurrPcieLinkWidth);
  GPUGATE_IMPORT(nvmlDeviceGetClockInfo);
  GPUGATE_IMPORT(nvmlDeviceGetComputeMode);
  GPUGATE_IMPORT(nvmlDeviceGetPowerUsage);
  GPUGATE_IMPORT(nvmlDeviceGetUtilizationRates);
  GPUGATE_IMPORT(nvmlDeviceGetDisplayActive);
  GPUGATE_IMPORT(nvmlDeviceGetGraphicsRunningProcesses_v3);
  GPUGATE_IMPORT(nvmlDeviceGetComputeRunningProcesses_v3);
  GPUGATE_IMPORT(nvmlDeviceGetMigMode);
  GPUGATE_IMPORT(nvmlDeviceGetMaxMigDeviceCount);
  GPUGATE_IMPORT(nvmlDeviceGetMigDeviceHandleByIndex);
  GPUGATE_IMPORT(nvmlDeviceGetGpuInstanceId);
  GPUGATE_IMPORT(nvmlDeviceGetComputeInstanceId);
  GPUGATE_IMPORT(nvmlDeviceGetTotalEccErrors);
  GPUGATE_IMPORT(nvmlDeviceGetNvLinkState);
  GPUGATE_IMPORT(nvmlDeviceGetFieldValues);
  GPUGATE_IMPORT(nvmlEventSetCreate);
  GPUGATE_IMPORT(nvmlDeviceRegisterEvents);
  GPUGATE_IMPORT(nvmlEventSetWait_v2);
  GPUGATE_IMPORT_IF_THERE(nvmlDeviceGetNumaNodeId);
  // Of each of these pairs, driver 525 lacks the first, and CUDA 13 deprecates the second.
  GPUGATE_IMPORT_IF_THERE(nvmlDeviceGetTemperatureV);
  GPUGATE_IMPORT_IF_THERE(nvmlDeviceGetTemperature);
  using GetReasons = nvmlReturn_t(nvmlDevice_t, uint64_t*);
  GetReasons* get_event_reasons =
      library.Find<GetReasons>("nvmlDeviceGetCurrentClocksEventReasons", /*needed=*/false);
  GetReasons* get_throttle_reasons =
      library.Find<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons", /*needed=*/false);

  // A GPU that has fallen off the bus is left out, and the gate then reports it lost.
  std::vector<nvmlDevice_t> Gpus() const;
  std::vector<nvmlDevice_t> MigInstances(nvmlDevice_t gpu) const;
  // Nothing if the driver shows no NVLink, up or down.
  std::optional<std::vector<unsigned>> LinksThatAreUp(nvmlDevice_t gpu) const;
  std::string Uuid(nvmlDevice_t device) const;
};

absl::StatusOr<const NvmlApi*> StartNvml();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NVML_API_H_
