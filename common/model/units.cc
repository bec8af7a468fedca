#include "common/model/units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gpugate {
namespace {

// Of "", "g" or "gi".
std::optional<double> FactorOf(std::string_view prefix) {
  if (prefix.empty()) return 1;
  const size_t power = std::string_view("kmgtp").find(prefix.front());
  if (power == std::string_view::npos || (prefix.size() > 1 && prefix.substr(1) != "i"))
    return std::nullopt;
  return std::pow(prefix.size() > 1 ? 1024 : 1000, power + 1);
}

}  // namespace

Unit ParseUnit(std::string_view text) {
  // The micro sign, and the Greek letter in both cases.
  const std::string unit = absl::AsciiStrToLower(
      absl::StrReplaceAll(text, {{" ", ""}, {"µ", "u"}, {"μ", "u"}, {"Μ", "u"}}));
  for (const auto& [name, factor] : {std::pair("s", 1.0),
                                     {"sec", 1},
                                     {"seconds", 1},
                                     {"ms", 1e-3},
                                     {"us", 1e-6},
                                     {"ns", 1e-9}}) {
    if (unit == name) return {.base = "s", .factor = factor, .better = v1::BETTER_LOWER};
  }
  const double bits = text == "Gb/s" || text == "Mb/s" || text == "Tb/s" ? 8 : 1;
  const std::array<std::pair<std::string_view, Unit>, 6> endings = {{
      {"b/s", {"B/s", 1 / bits, v1::BETTER_HIGHER}},
      {"bit/s", {"B/s", 1.0 / 8, v1::BETTER_HIGHER}},
      {"flop/s", {"FLOP/s", 1, v1::BETTER_HIGHER}},
      {"flops", {"FLOP/s", 1, v1::BETTER_HIGHER}},
      {"b", {"B", 1, v1::BETTER_LOWER}},
      {"bytes", {"B", 1, v1::BETTER_LOWER}},
  }};
  for (auto [ending, known] : endings) {
    std::string_view prefix = unit;
    const std::optional<double> factor =
        absl::ConsumeSuffix(&prefix, ending) ? FactorOf(prefix) : std::nullopt;
    if (!factor) continue;
    known.factor *= *factor;
    return known;
  }
  return {.base = absl::AsciiStrToLower(text),
          .better = unit.ends_with("/s") ? v1::BETTER_HIGHER : v1::BETTER_UNSPECIFIED};
}

absl::StatusOr<double> ParsePercentage(std::string_view text) {
  const std::string cleaned =
      absl::StrReplaceAll(text, {{",", "."}, {"\u00a0", ""}, {"\u202f", ""}});
  std::string_view number = absl::StripAsciiWhitespace(cleaned);
  const bool has_sign = absl::ConsumeSuffix(&number, "%");
  double percent = 0;
  if (!absl::SimpleAtod(number, &percent) || !std::isfinite(percent) || percent < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, R"(" is not a percentage such as "3%")"));
  }
  if (has_sign) return percent / 100;
  return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" has no unit; write \"",
                                                 percent < 1 ? 100 * percent : percent, "%\""));
}

std::string FormatValue(double value, std::string_view unit) {
  constexpr std::array<std::string_view, 9> kPrefixes = {"n", "u", "m", "", "k",
                                                         "M", "G", "T", "P"};
  constexpr int kNoPrefix = 3;
  // Only base units take prefixes, and nobody writes kiloseconds or millibytes.
  const bool large_prefixes = unit == "B" || unit == "B/s" || unit == "FLOP/s";
  // The factor makes 999.97 round up into the next prefix.
  const int thousands = static_cast<int>(std::floor(std::log10(value * 1.00005) / 3));
  const int steps = std::clamp(thousands, unit == "s" ? -kNoPrefix : 0, large_prefixes ? 5 : 0);
  std::string digits = absl::StrFormat("%#.4g", value / std::pow(1000, steps));
  if (digits.ends_with('.')) digits.pop_back();
  return absl::StrCat(digits, " ", kPrefixes[kNoPrefix + steps], unit);
}

}  // namespace gpugate
