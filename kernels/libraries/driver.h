#ifndef GPUGATE_KERNELS_LIBRARIES_DRIVER_H_
#define GPUGATE_KERNELS_LIBRARIES_DRIVER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpugate {

struct CudaGpu {
  std::string uuid;
  std::string model;
  std::string pci_bus_id;  // As sysfs spells it.
  int major = 0;
  int minor = 0;
  uint64_t memory_bytes = 0;
};

// What libcuda says.
struct DriverReport {
  std::vector<CudaGpu> gpus;  // In CUDA's order.
  std::optional<int> status;  // Of cuInit; absent if libcuda did not load.
  std::string error;          // Why CUDA cannot start, or empty.
  bool no_gpu = false;        // The error is only that there is no libcuda or no device.
  int newest_cuda = 0;        // Such as 12090.
};

// Starts the driver, without making a context.
DriverReport StartDriver();

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_DRIVER_H_
