#include "common/base/phrases.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"

namespace gpugate {

std::string FormatChange(double fraction) {
  return absl::StrFormat("%+.*f%%", std::abs(fraction) < 1 ? 1 : 0, 100 * fraction);
}

std::string FormatTolerance(double fraction) { return absl::StrFormat("%.10g%%", 100 * fraction); }

std::string FormatFirst(const std::vector<std::string>& names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  std::string text = absl::StrJoin(std::span(names).first(shown), ", ");
  if (shown < names.size()) absl::StrAppend(&text, " and ", names.size() - shown, " more");
  return text;
}

std::string FormatSome(const std::set<std::string>& names, size_t most) {
  return FormatFirst({names.begin(), names.end()}, most);
}

std::string FormatAge(absl::Duration age) {
  if (age >= absl::Hours(48)) return Counted(age / absl::Hours(24), "day");
  if (age >= absl::Hours(2)) return Counted(age / absl::Hours(1), "hour");
  if (age >= absl::Minutes(2)) return Counted(age / absl::Minutes(1), "minute");
  return Counted(std::max<int64_t>(age / absl::Seconds(1), 0), "second");
}

}  // namespace gpugate
