#include "kernels/libraries/driver.h"

#include <array>
#include <string_view>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

struct DriverApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cuInit);
  GPUGATE_IMPORT(cuDriverGetVersion);
  GPUGATE_IMPORT(cuDeviceGetCount);
  GPUGATE_IMPORT(cuDeviceGet);
  GPUGATE_IMPORT(cuDeviceGetUuid);
  GPUGATE_IMPORT(cuDeviceGetName);
  GPUGATE_IMPORT(cuDeviceGetPCIBusId);
  GPUGATE_IMPORT(cuDeviceGetAttribute);
  GPUGATE_IMPORT(cuDeviceTotalMem_v2);
};

std::string FormatUuid(const CUuuid& uuid) {
  const std::string hex = absl::BytesToHexString(std::string_view(uuid.bytes, sizeof(uuid.bytes)));
  return absl::StrFormat("GPU-%s-%s-%s-%s-%s", hex.substr(0, 8), hex.substr(8, 4),
                         hex.substr(12, 4), hex.substr(16, 4), hex.substr(20));
}

std::optional<CudaGpu> DescribeGpu(const DriverApi& api, int ordinal) {
  CUdevice device = 0;
  CUuuid uuid = {};
  std::array<char, 256> model = {};
  std::array<char, 32> bus = {};
  CudaGpu gpu;
  const auto attribute = [&](int& value, CUdevice_attribute which) {
    return api.cuDeviceGetAttribute(&value, which, device) == CUDA_SUCCESS;
  };
  if (api.cuDeviceGet(&device, ordinal) != CUDA_SUCCESS ||
      api.cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS ||
      api.cuDeviceGetName(model.data(), model.size(), device) != CUDA_SUCCESS ||
      api.cuDeviceGetPCIBusId(bus.data(), bus.size(), device) != CUDA_SUCCESS ||
      api.cuDeviceTotalMem_v2(&gpu.memory_bytes, device) != CUDA_SUCCESS ||
      !attribute(gpu.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) ||
      !attribute(gpu.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)) {
    return std::nullopt;
  }
  gpu.uuid = FormatUuid(uuid);
  gpu.model = model.data();
  gpu.pci_bus_id = absl::AsciiStrToLower(bus.data());
  return gpu;
}

}  // namespace

DriverReport StartDriver() {
  const absl::StatusOr<const DriverApi*> loaded = LoadOnce<DriverApi>({"libcuda.so.1"});
  if (!loaded.ok()) {
    return {.error = std::string(loaded.status().message()), .no_gpu = IsSkipped(loaded.status())};
  }
  const DriverApi& api = **loaded;
  DriverReport report;
  api.cuDriverGetVersion(&report.newest_cuda);
  int count = 0;
  CUresult status = api.cuInit(0);
  if (status == CUDA_SUCCESS) status = api.cuDeviceGetCount(&count);
  report.status = status;
  if (status != CUDA_SUCCESS) {
    // The runtime shares the driver's codes, and unlike a stub libcuda it can explain them.
    report.error = absl::StrFormat("CUDA cannot start: error %d: %s", status,
                                   cudaGetErrorString(static_cast<cudaError_t>(status)));
    report.no_gpu = status == CUDA_ERROR_NO_DEVICE;
    return report;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::optional<CudaGpu> gpu = DescribeGpu(api, ordinal);
    if (!gpu) {
      report.error = absl::StrFormat("CUDA cannot describe its device %d", ordinal);
      break;
    }
    report.gpus.push_back(*std::move(gpu));
  }
  return report;
}

}  // namespace gpugate
