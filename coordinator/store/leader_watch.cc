#include "coordinator/store/leader_watch.h"

#include "absl/strings/str_cat.h"
#include "common/base/steady_time.h"

namespace gpugate {

LeaderWatch::LeaderWatch(Store& store, Options options)
    : options_(std::move(options)),
      confirmed_at_(absl::ToUnixNanos(SteadyNow())),
      asking_([this, &store] { Ask(store); }),
      timing_([this] { AwaitSilence(); }) {}

void LeaderWatch::Ask(Store& store) {
  while (!stopping_.WaitForNotificationWithTimeout(options_.timeout / 32)) {
    const absl::Time asked_at = SteadyNow();
    const absl::Status status = store.ConfirmLeadership();
    if (status.ok()) confirmed_at_ = absl::ToUnixNanos(asked_at);
    if (absl::IsUnavailable(status)) options_.on_lost(status);
  }
}

void LeaderWatch::AwaitSilence() const {
  while (!stopping_.WaitForNotificationWithTimeout(options_.timeout / 32)) {
    if (SteadyNow() - absl::FromUnixNanos(confirmed_at_) < options_.timeout) continue;
    options_.on_lost(absl::UnavailableError(absl::StrCat("the database has not been heard for ",
                                                         absl::FormatDuration(options_.timeout))));
  }
}

}  // namespace gpugate
