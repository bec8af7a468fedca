#ifndef GPUGATE_COMMON_BASE_PERIOD_H_
#define GPUGATE_COMMON_BASE_PERIOD_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/timestamps.h"

namespace gpugate {

// From `since` up to but not including `until`.
struct Period {
  absl::Time since = absl::InfinitePast();
  absl::Time until = absl::InfiniteFuture();

  bool Contains(absl::Time time) const { return since <= time && time < until; }
};

// That of a request with the fields `since` and `until`.
Period PeriodOf(const auto& request) {
  Period period;
  if (request.has_since()) period.since = FromTimestamp(request.since());
  if (request.has_until()) period.until = FromTimestamp(request.until());
  return period;
}

// The day or the second that a date or a time of RFC 3339 names. A space may stand for the "T", and
// the seconds and the offset may be left out. `zone` serves where there is no offset.
std::optional<Period> ParseDateOrTime(std::string_view text, absl::TimeZone zone);

// The same in the local zone; also an age such as "7d", "today", "yesterday" or a weekday.
absl::StatusOr<Period> ParseWhen(std::string_view text, absl::Time now);

// From the start of one of those to the end of another. Either may be empty.
absl::StatusOr<Period> ParsePeriod(std::string_view since, std::string_view until, absl::Time now);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_PERIOD_H_
