#include "common/model/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gpugate {
namespace {

// The factor of a lower-case prefix, such as "", "g" or "gi".
std::optional<double> FactorOf(std::string_view prefix) {
  if (prefix.empty()) return 1;
  const size_t power = std::string_view("kmgtp").find(prefix.front());
  if (power == std::string_view::npos || (prefix.size() > 1 && prefix.substr(1) != "i"))
    return std::nullopt;
  return std::pow(prefix.size() > 1 ? 1024 : 1000, power + 1);
}

// In lower case and without spaces. The micro sign and the Greek letter, in both cases, become "u".
std::string Squeezed(std::string_view text) {
  return absl::AsciiStrToLower(
      absl::StrReplaceAll(text, {{" ", ""}, {"µ", "u"}, {"μ", "u"}, {"Μ", "u"}}));
}

bool IsOneOf(std::string_view word, std::string_view words) {
  return absl::c_linear_search(absl::StrSplit(words, ' '), word);
}

std::optional<double> SecondsIn(std::string_view text) {
  const std::string word = Squeezed(text);
  for (const auto& [words, seconds] :
       {std::pair("s sec secs second seconds", 1.0),
        {"ms msec msecs millis millisec millisecond milliseconds", 1e-3},
        {"us usec usecs micros microsec microsecond microseconds", 1e-6},
        {"ns nsec nsecs nanos nanosec nanosecond nanoseconds", 1e-9},
        {"min mins minute minutes", 60},
        {"h hr hrs hour hours", 3600}}) {
    if (IsOneOf(word, words)) return seconds;
  }
  return std::nullopt;
}

// Finds the unit of time among the divisors, such as "s" in "tokens/s/GPU".
auto FindTime(const std::vector<std::string>& parts) {
  return std::find_if(parts.begin() + 1, parts.end(),
                      [](const std::string& part) { return SecondsIn(part).has_value(); });
}

// What stands before any "/": bytes, operations, or anything else that is counted.
Unit ParseAmount(std::string_view text, bool in_a_rate) {
  const double bits = in_a_rate && IsOneOf(text, "Mb Gb Tb") ? 8 : 1;
  const std::array<std::pair<std::string_view, Unit>, 7> endings = {{
      {"b", {"B", 1 / bits, v1::BETTER_LOWER}},
      {"byte", {"B", 1, v1::BETTER_LOWER}},
      {"bytes", {"B", 1, v1::BETTER_LOWER}},
      {"bit", {"B", 1.0 / 8}},
      {"bits", {"B", 1.0 / 8}},
      {"flop", {"FLOP"}},
      {"flops", {"FLOP"}},
  }};
  const std::string word = Squeezed(text);
  for (auto [ending, known] : endings) {
    std::string_view prefix = word;
    const std::optional<double> factor =
        absl::ConsumeSuffix(&prefix, ending) ? FactorOf(prefix) : std::nullopt;
    // Bits and operations are known units only in a rate. Bits alone may be an entropy, and a count
    // of operations says nothing about speed.
    if (!factor || (!in_a_rate && known.better == v1::BETTER_UNSPECIFIED)) continue;
    known.factor *= *factor;
    return known;
  }
  return {.base = absl::AsciiStrToLower(text)};
}

// "Gbps" and "TFLOPS" are rates with no "/".
std::string WithSlash(std::string_view text) {
  const std::string word = Squeezed(text);
  if (word.ends_with("bps") && FactorOf(word.substr(0, word.size() - 3))) {
    const bool bytes = text.ends_with("Bps");
    return absl::StrCat(word.substr(0, word.size() - 3), bytes ? "B/s" : "bit/s");
  }
  if (word.ends_with("flops") && FactorOf(word.substr(0, word.size() - 5))) return word + "/s";
  return std::string(text);
}

// The words on either side of each "/" or "per".
std::vector<std::string> PartsOf(std::string_view text) {
  std::string unit = absl::StrReplaceAll(text, {{"\u00a0", " "}, {"\u202f", " "}});
  absl::StrReplaceAll(
      {{" per ", "/"}, {" Per ", "/"}, {" PER ", "/"}, {"_per_", "/"}, {"_PER_", "/"}}, &unit);
  if ((unit.starts_with('(') && unit.ends_with(')')) ||
      (unit.starts_with('[') && unit.ends_with(']')))
    unit = unit.substr(1, unit.size() - 2);
  std::vector<std::string> parts = absl::StrSplit(unit, '/');
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  if (FindTime(parts) == parts.end()) {
    parts.front() = WithSlash(parts.front());
    parts = absl::StrSplit(absl::StrJoin(parts, "/"), '/');
  }
  return parts;
}

}  // namespace

Unit ParseUnit(std::string_view text) {
  const std::vector<std::string> parts = PartsOf(text);
  const auto time = FindTime(parts);
  const bool is_rate = time != parts.end();
  Unit unit = ParseAmount(parts.front(), is_rate);
  if (const std::optional<double> seconds = SecondsIn(parts.front()); seconds && !is_rate)
    unit = {.base = "s", .factor = *seconds, .better = v1::BETTER_LOWER};
  if (is_rate || IsOneOf(unit.base, "fps qps rps tps ips iops mops gops tops"))
    unit.better = v1::BETTER_HIGHER;
  if (is_rate) unit.factor /= SecondsIn(*time).value_or(1);
  for (auto part = parts.begin() + 1; part != parts.end(); ++part)
    absl::StrAppend(&unit.base, "/", part == time ? "s" : absl::AsciiStrToLower(*part));
  return unit;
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
  // A loss, say, has no unit and may be zero or negative.
  if (value <= 0 || unit == kNoUnit)
    return absl::StrCat(absl::StrFormat("%.6g", value),
                        unit == kNoUnit ? "" : absl::StrCat(" ", unit));
  // Only base units take prefixes, and nobody writes kiloseconds or millibytes.
  const bool large_prefixes = unit == "B" || unit == "B/s" || unit == "FLOP/s";
  // The factor makes 999.97 round up into the next prefix.
  const int thousands = static_cast<int>(std::floor(std::log10(value * 1.00005) / 3));
  const bool is_time = unit == "s" || unit.starts_with("s/");
  const int steps = std::clamp(thousands, is_time ? -kNoPrefix : 0, large_prefixes ? 5 : 0);
  std::string digits = absl::StrFormat("%#.4g", value / std::pow(1000, steps));
  if (digits.ends_with('.')) digits.pop_back();
  return absl::StrCat(digits, " ", kPrefixes[kNoPrefix + steps], unit);
}

}  // namespace gpugate
