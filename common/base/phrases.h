// Numbers and lists, as they stand in a sentence.

#ifndef GPUGATE_COMMON_BASE_PHRASES_H_
#define GPUGATE_COMMON_BASE_PHRASES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace gpugate {

// A fraction as a signed percentage: "+3.2%", "+731%".
std::string FormatChange(double fraction);

// "3%", "0.5%".
std::string FormatTolerance(double fraction);

// "a, b, c and 4 more".
std::string FormatFirst(const std::vector<std::string>& names, size_t most = 3);
std::string FormatSome(const std::set<std::string>& names, size_t most = 3);

// In its largest whole unit: "40 seconds", "3 hours", "12 days".
std::string FormatAge(absl::Duration age);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_PHRASES_H_
