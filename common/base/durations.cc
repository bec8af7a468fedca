#include "common/base/durations.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace gpugate {

std::optional<absl::Duration> ParseDuration(std::string_view text) {
  absl::Duration duration;
  if (int days = 0; absl::ConsumeSuffix(&text, "d")) {
    if (absl::SimpleAtoi(text, &days)) duration = days * absl::Hours(24);
  } else if (!absl::ParseDuration(text, &duration)) {
    return std::nullopt;
  }
  if (duration <= absl::ZeroDuration() || duration == absl::InfiniteDuration()) return std::nullopt;
  return duration;
}

}  // namespace gpugate
