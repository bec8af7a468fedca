#ifndef GPUGATE_COMMON_BASE_ENVIRONMENT_H_
#define GPUGATE_COMMON_BASE_ENVIRONMENT_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpugate {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment CurrentEnvironment();

// Reads KEY=VALUE words. `flag` names where they came from, for the error.
absl::StatusOr<Environment> ParseAssignments(const std::vector<std::string>& words,
                                             std::string_view flag);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_ENVIRONMENT_H_
