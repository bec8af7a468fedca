#ifndef GPUGATE_COORDINATOR_SCHEDULES_CRON_H_
#define GPUGATE_COORDINATOR_SCHEDULES_CRON_H_

#include <bitset>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace gpugate {

// A crontab's five fields, with lists, ranges, steps and names; or @hourly, @daily, @weekly,
// @monthly or @yearly. A time that daylight saving skips fires when the clock jumps, and one that
// it repeats fires the first time only.
class Cron {
 public:
  // Refuses an expression that never fires.
  static absl::StatusOr<Cron> Parse(std::string_view text);

  // The first firing after `time`.
  absl::Time Next(absl::Time time, absl::TimeZone zone) const;
  // The last firing that is not after `time`.
  absl::Time Latest(absl::Time time, absl::TimeZone zone) const;

 private:
  using Field = std::bitset<64>;

  Cron() = default;

  bool FiresOn(absl::CivilDay day) const;
  absl::Time Search(absl::Time time, absl::TimeZone zone, int direction) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;           // From Sunday.
  bool either_day_ = false;  // As in cron, if both days and weekdays are given, one will do.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULES_CRON_H_
