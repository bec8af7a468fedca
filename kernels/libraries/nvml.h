#ifndef GPUGATE_KERNELS_LIBRARIES_NVML_H_
#define GPUGATE_KERNELS_LIBRARIES_NVML_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/trial.pb.h"
#include "kernels/libraries/occupancy.h"

namespace gpugate {

// What NVML says. Unlike CUDA, it ignores CUDA_VISIBLE_DEVICES.
struct NvmlReport {
  std::string driver_version;
  std::vector<v1::Gpu> gpus;  // Facts that a GPU does not give are left unset.
  bool exclusive = false;     // Some GPU takes only one process at a time.
};

absl::StatusOr<NvmlReport> AskNvml();

// By UUID. A GPU that does not tell is left out.
std::map<std::string, GpuLoad> ReadLoads();

// Nothing if NVML, or this GPU, does not tell.
std::optional<v1::Conditions> ReadConditions(const std::string& uuid);
struct NvmlApi;
std::optional<v1::Conditions> ReadConditions(const NvmlApi* api, const std::string& uuid);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NVML_H_
