#ifndef GPUGATE_COMMON_SUITES_H_
#define GPUGATE_COMMON_SUITES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpugate {

inline constexpr std::string_view kDefaultSuite = "quick";
inline constexpr std::string_view kLinksSuite = "links";
inline constexpr std::string_view kDefaultStack = "default";
inline constexpr int kDefaultTrials = 8;
inline constexpr int kMostTrials = 1000;

// The benchmark patterns of a built-in suite.
absl::StatusOr<std::vector<std::string>> SuitePatterns(std::string_view suite);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_SUITES_H_
