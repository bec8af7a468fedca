#ifndef GPUGATE_COMMON_MODEL_UNITS_H_
#define GPUGATE_COMMON_MODEL_UNITS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// A unit as somebody wrote it.
struct Unit {
  std::string base;   // "B/s", "FLOP/s", "s", "B", or anything else in lower case.
  double factor = 1;  // From the written unit to the base.
  v1::Better better = v1::BETTER_UNSPECIFIED;  // If the unit tells.
};

// In any letter case, except that "Gb/s" and its kin are bits.
Unit ParseUnit(std::string_view text);

// "3%" is 0.03. The error starts with the text, so that a caller can put a name before it.
absl::StatusOr<double> ParsePercentage(std::string_view text);

// Four digits and an SI prefix: "4.279 TB/s", "557.7 us".
std::string FormatValue(double value, std::string_view unit);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_UNITS_H_
