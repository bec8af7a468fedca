#include "common/base/period.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "common/base/durations.h"

namespace gpugate {
namespace {

Period WholeDay(absl::CivilDay day, absl::TimeZone zone) {
  return {.since = absl::FromCivil(day, zone), .until = absl::FromCivil(day + 1, zone)};
}

std::optional<absl::CivilDay> DayNamed(std::string_view name, absl::CivilDay today) {
  if (absl::EqualsIgnoreCase(name, "today")) return today;
  if (absl::EqualsIgnoreCase(name, "yesterday")) return today - 1;
  const absl::TimeZone utc = absl::UTCTimeZone();
  for (absl::CivilDay day = today - 7; day < today; ++day) {
    if (absl::EqualsIgnoreCase(name, absl::FormatTime("%A", absl::FromCivil(day, utc), utc)))
      return day;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Period> ParseDateOrTime(std::string_view text, absl::TimeZone zone) {
  const auto parse = [&](const std::string& format) -> std::optional<absl::Time> {
    absl::Time time;
    // The upper bound keeps it inside what protobuf's JSON can write.
    if (!absl::ParseTime(format, text, zone, &time, nullptr) || time < absl::UnixEpoch() ||
        absl::ToCivilYear(time, zone) > absl::CivilYear(9998)) {
      return std::nullopt;
    }
    return time;
  };
  for (const char* clock : {"%ET%H:%M:%E*S", " %H:%M:%E*S", "%ET%H:%M", " %H:%M"}) {
    for (const char* offset : {" %Ez", ""}) {
      if (const auto time = parse(absl::StrCat("%E4Y-%m-%d", clock, offset)))
        return Period{.since = *time, .until = *time + absl::Seconds(1)};
    }
  }
  const std::optional<absl::Time> midnight = parse("%E4Y-%m-%d");
  if (!midnight) return std::nullopt;
  return WholeDay(absl::ToCivilDay(*midnight, zone), zone);
}

absl::StatusOr<Period> ParseWhen(std::string_view text, absl::Time now) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  if (const auto period = ParseDateOrTime(text, zone)) return *period;
  if (const auto day = DayNamed(text, absl::ToCivilDay(now, zone))) return WholeDay(*day, zone);
  if (const auto age = ParseDuration(text)) {
    const absl::Time then = std::max(now - *age, absl::UnixEpoch());
    return Period{.since = then, .until = then};
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", text, "\" is not a time; write, say, 7d, tuesday, 2026-03-01 or 2026-03-01T12:00:00Z"));
}

absl::StatusOr<Period> ParsePeriod(std::string_view since, std::string_view until, absl::Time now) {
  Period period;
  if (!since.empty()) {
    ASSIGN_OR_RETURN(const Period first, ParseWhen(since, now));
    period.since = first.since;
  }
  if (!until.empty()) {
    ASSIGN_OR_RETURN(const Period last, ParseWhen(until, now));
    period.until = last.until;
  }
  if (period.since < period.until) return period;
  return absl::InvalidArgumentError(
      absl::StrCat("the time from ", since, " until ", until, " ends before it starts"));
}

}  // namespace gpugate
