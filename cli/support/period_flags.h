#ifndef GPUGATE_CLI_SUPPORT_PERIOD_FLAGS_H_
#define GPUGATE_CLI_SUPPORT_PERIOD_FLAGS_H_

#include <cstdint>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/base/flags.h"
#include "common/base/period.h"

namespace gpugate {

// The flags --since and --until.
class PeriodFlags {
 public:
  void Declare(Flags& flags) {
    flags.Add("--since", since_, "From this time on, such as 7d, tuesday or 2026-03-01");
    flags.Add("--until", until_, "Up to this time, or to the end of this day");
  }

  absl::Status PutInto(auto& request) const {
    ASSIGN_OR_RETURN(const Period period, ParsePeriod(since_, until_, absl::Now()));
    if (!since_.empty()) *request.mutable_since() = ToTimestamp(period.since);
    if (!until_.empty()) *request.mutable_until() = ToTimestamp(period.until);
    return absl::OkStatus();
  }

  // How many items of a list to show. `limit` is zero if the user gave none.
  size_t MostToShow(int limit) const {
    constexpr size_t kUsual = 20;
    if (limit > 0) return limit;
    return since_.empty() ? kUsual : SIZE_MAX;
  }

 private:
  std::string since_;
  std::string until_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_PERIOD_FLAGS_H_
