#include "cli/support/soak_flag.h"

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/suites.h"

namespace gpugate {

void AddSoakFlag(Flags& flags, absl::Duration& length) {
  flags.Add("--soak", length, "Run the suite soak for this long, over all of its trials");
}

absl::Status MakeSoak(absl::Duration length, v1::RunSpec& spec) {
  if (length == absl::ZeroDuration()) return absl::OkStatus();
  if (spec.suite().empty() || spec.suite() == kDefaultSuite) spec.set_suite(kSoakSuite);
  if (spec.suite() != kSoakSuite && spec.suite_patterns().empty())
    return absl::InvalidArgumentError("the suite " + spec.suite() +
                                      " has no soak; leave --suite out");
  const int64_t seconds = absl::ToInt64Seconds(length / spec.trials());
  if (seconds < kShortestSoakSeconds || seconds > kLongestSoakSeconds) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a soak of ", Counted(spec.trials(), "trial"), " lasts ",
        absl::FormatDuration(spec.trials() * absl::Seconds(kShortestSoakSeconds)), " to ",
        absl::FormatDuration(spec.trials() * absl::Seconds(kLongestSoakSeconds))));
  }
  spec.mutable_iterations()->set_soak_seconds(static_cast<int>(seconds));
  return absl::OkStatus();
}

}  // namespace gpugate
