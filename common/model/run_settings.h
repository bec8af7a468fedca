#ifndef GPUGATE_COMMON_MODEL_RUN_SETTINGS_H_
#define GPUGATE_COMMON_MODEL_RUN_SETTINGS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gpugate {

// Whether a run may give its runners this variable. Nothing that is allowed names a file, a
// library, a command or another host. The agent checks as well as the coordinator.
absl::Status CheckRunSetting(std::string_view name, std::string_view value);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_RUN_SETTINGS_H_
