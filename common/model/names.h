#ifndef GPUGATE_COMMON_MODEL_NAMES_H_
#define GPUGATE_COMMON_MODEL_NAMES_H_

#include <string_view>

#include "absl/status/status.h"

namespace gpugate {

// Names of nodes and baselines are written in selectors, so they keep to letters, digits and ".-_".
absl::Status CheckName(std::string_view what, std::string_view name);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_NAMES_H_
