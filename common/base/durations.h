#ifndef GPUGATE_COMMON_BASE_DURATIONS_H_
#define GPUGATE_COMMON_BASE_DURATIONS_H_

#include <optional>
#include <string_view>

#include "absl/time/time.h"

namespace gpugate {

// Such as "90s", "1h30m" or "7d". Nothing unless it is above zero and finite.
std::optional<absl::Duration> ParseDuration(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_DURATIONS_H_
