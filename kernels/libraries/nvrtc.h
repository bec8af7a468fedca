#ifndef GPUGATE_KERNELS_LIBRARIES_NVRTC_H_
#define GPUGATE_KERNELS_LIBRARIES_NVRTC_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

absl::StatusOr<std::string> NvrtcVersion();

// Returns machine code for `architecture`, such as "sm_90". `headers` are by the names that include
// them.
absl::StatusOr<std::string> CompileWithNvrtc(const std::string& source,
                                             const std::map<std::string, std::string>& headers,
                                             const std::string& architecture);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_NVRTC_H_
