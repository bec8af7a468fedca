#ifndef GPUGATE_AGENT_ENVIRONMENT_H_
#define GPUGATE_AGENT_ENVIRONMENT_H_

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

// The variables that change how CUDA and its libraries behave, and so are part of a stack.
Environment StackSettings(const Environment& environment);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_ENVIRONMENT_H_
