#ifndef GPUGATE_KERNELS_LIBRARIES_OCCUPANCY_H_
#define GPUGATE_KERNELS_LIBRARIES_OCCUPANCY_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace gpugate {

// What NVML says of a GPU on which we have no context. It holds no process ids, which containers
// hide.
struct GpuLoad {
  uint64_t used_bytes = 0;  // Without what the driver keeps for itself.
  uint64_t total_bytes = 0;
  unsigned utilisation_percent = 0;
  bool has_display = false;
  bool has_process = false;  // Never true by mistake, but a container may hide a process.
  bool is_mig_instance = false;
  // Its memory is a NUMA node of the host's, as on Grace, and Linux keeps pages there after a
  // process has ended.
  bool keeps_pages = false;
};

// Empty if no job is using it.
inline std::string WhyBusy(const GpuLoad& load) {
  // Less than any CUDA context takes.
  constexpr uint64_t kIdleBytes = uint64_t{64} << 20U;
  constexpr unsigned kDesktopPercent = 30;
  // An idle instance shows up to 107 MiB.
  constexpr uint64_t kIdleInstanceBytes = uint64_t{128} << 20U;
  uint64_t most = kIdleBytes;
  if (load.is_mig_instance && !load.has_process) most = kIdleInstanceBytes;
  if (load.keeps_pages && !load.has_process) most = load.total_bytes;
  if (load.has_display) most = load.total_bytes / 2;
  if (load.used_bytes > most) {
    return absl::StrCat("another job holds ", load.used_bytes >> 20U, " MiB of its memory");
  }
  if ((load.has_display || load.keeps_pages) && load.utilisation_percent > kDesktopPercent) {
    return absl::StrCat("another job keeps it ", load.utilisation_percent, "% busy");
  }
  return "";
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_OCCUPANCY_H_
