#include "formats/readers/numbers.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace gpugate {
namespace {

// Whether `separator` splits digits into thousands: one to three, then threes.
bool IsGrouped(std::string_view whole, char separator) {
  const size_t first = whole.find(separator);
  if (first == 0 || first > 3 || whole.front() == '0' || (whole.size() - first) % 4 != 0)
    return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    const bool separates = i >= first && (i - first) % 4 == 0;
    if (separates ? whole[i] != separator : !absl::ascii_isdigit(whole[i])) return false;
  }
  return true;
}

char Other(char mark) { return mark == '.' ? ',' : '.'; }

}  // namespace

std::optional<WrittenNumber> ParseWrittenNumber(std::string_view text) {
  std::string digits(text.starts_with('+') ? text.substr(1) : text);
  if (!std::ranges::all_of(digits, absl::ascii_isascii)) {
    absl::StrReplaceAll({{"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u2019", "'"}},
                        &digits);
  }
  if (digits.find_first_not_of("0123456789.,' eE+-") != std::string::npos) return std::nullopt;

  WrittenNumber number;
  size_t point = digits.find_last_of(".,");
  if (point != std::string::npos) {
    number.mark = digits[point];
    const bool only_groups = IsGrouped(digits, number.mark);
    number.ambiguous = only_groups && digits.find(number.mark) == point;
    if (only_groups && !number.ambiguous) {
      number.mark = Other(number.mark);
      point = std::string::npos;
    } else {
      digits[point] = '.';
    }
  }
  std::string whole = digits.substr(0, point);
  if (const size_t separator = whole.find_first_of(".,' "); separator != std::string::npos) {
    const char grouping = whole[separator];
    if (grouping == number.mark || !IsGrouped(whole, grouping)) return std::nullopt;
    std::erase(whole, grouping);
    digits.replace(0, point, whole);
  }
  if (!absl::SimpleAtod(digits, &number.value)) return std::nullopt;
  return number;
}

}  // namespace gpugate
