#ifndef GPUGATE_COMMON_MODEL_UNITS_H_
#define GPUGATE_COMMON_MODEL_UNITS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// The unit of a plain number.
inline constexpr std::string_view kNoUnit = "1";

// A unit as somebody wrote it.
struct Unit {
  std::string base;   // Such as "B/s", "FLOP/s", "s", "s/token" or "tokens/s".
  double factor = 1;  // From the written unit to the base.
  v1::Better better = v1::BETTER_UNSPECIFIED;  // If the unit tells.
};

// Times ("usec", "ms/token") and sizes are better when lower, and rates ("it/s", "tokens per
// minute", "TFLOPS") when higher. Letter case does not matter, except that "Mb/s", "Gb/s" and
// "Tb/s" are bits and "GBps" is bytes.
Unit ParseUnit(std::string_view text);

// "3%" is 0.03. The error starts with the text, so that a caller can put a name before it.
absl::StatusOr<double> ParsePercentage(std::string_view text);

// Four digits and an SI prefix: "4.279 TB/s", "557.7 us".
std::string FormatValue(double value, std::string_view unit);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_UNITS_H_
