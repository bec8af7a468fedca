#include "coordinator/rollouts/follower.h"

#include <algorithm>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/base/program.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "coordinator/rollouts/actor.h"
#include "coordinator/rollouts/rollout_text.h"

namespace gpugate {
namespace {

constexpr absl::Duration kRenewalInterval = absl::Seconds(3);

class Follower {
 public:
  Follower(Client& client, v1::Rollout rollout, const std::string& holder,
           const std::shared_ptr<Backend>& backend)
      : client_(client),
        holder_(holder),
        acts_(backend != nullptr),
        rollout_(std::move(rollout)),
        actor_({.rollout = rollout_.id(),
                .holder = holder,
                .lock_folder = TemporaryPath(),
                .call =
                    [&client](const v1::ActOnRolloutRequest& request) {
                      return client.Call<v1::ActOnRolloutResponse>(request);
                    },
                .open_backend = [backend] { return backend; }}) {}

  absl::StatusOr<v1::Rollout> Follow() {
    absl::Time last_answer = SteadyNow();
    while (true) {
      if (StopRequested() && !acts_) return Interrupted("this only ends the following");
      absl::Status status = Turn();
      if (status.ok()) {
        last_answer = SteadyNow();
        if (actor_.has_news()) continue;
        RETURN_IF_ERROR(CheckStillOurs());
        if (!rollout_.has_lease() || rollout_.lease().lapsed()) return rollout_;
      } else if (!(absl::IsUnavailable(status) || absl::IsResourceExhausted(status)) ||
                 SteadyNow() - last_answer > kOutagePatience) {
        return status;
      } else if (StopRequested()) {
        return Interrupted("the coordinator could not be told");
      } else {
        Say(absl::StrCat("will try again: ", status.message()));
      }
      // The longer nothing has happened, the less often it is worth asking.
      absl::SleepFor(
          std::clamp((SteadyNow() - last_change_) / 20, absl::Milliseconds(40), absl::Seconds(1)));
    }
  }

 private:
  static std::filesystem::path TemporaryPath() {
    std::error_code ignored;
    return std::filesystem::temp_directory_path(ignored);
  }

  absl::Status Interrupted(std::string_view remark) const {
    return absl::CancelledError(
        absl::StrCat("interrupted; ", remark, "; see gpugate rollout status ", rollout_.id()));
  }

  absl::Status CheckStillOurs() const {
    const bool aborted = rollout_.state() == v1::ROLLOUT_STATE_ABORTED && !began_aborted_;
    if (aborted) return absl::AbortedError(absl::StrCat("rollout ", rollout_.id(), " was aborted"));
    const bool by_old_cli = rollout_.state() == v1::ROLLOUT_STATE_RUNNING && !rollout_.has_lease();
    if (!by_old_cli && (!acts_ || rollout_.driven_by() == holder_)) return absl::OkStatus();
    return absl::AbortedError(
        absl::StrCat("rollout ", rollout_.id(), " was taken over by ", rollout_.driven_by()));
  }

  absl::Status Turn() {
    if (StopRequested() && !paused_) {
      v1::ChangeRolloutRequest pause;
      pause.set_id(rollout_.id());
      pause.set_command(v1::ChangeRolloutRequest::COMMAND_PAUSE);
      pause.set_holder(holder_);
      RETURN_IF_ERROR(client_.Call<v1::ChangeRolloutResponse>(pause).status());
      paused_ = true;
    }
    ASSIGN_OR_RETURN(v1::Rollout next, actor_.Turn());
    // The pause is stored, and an earlier holder's action may take an hour yet.
    if (paused_ && next.has_action() && next.action().holder() != holder_)
      return Interrupted("it is paused");
    for (const std::string& line : RolloutNews(rollout_, next)) Say(line);
    if (!next.waiting_for().empty()) Say("waiting for " + next.waiting_for());
    if (next.update_time().seconds() != rollout_.update_time().seconds() ||
        next.steps() != rollout_.steps()) {
      last_change_ = SteadyNow();
    }
    rollout_ = std::move(next);
    return absl::OkStatus();
  }

  void Say(const std::string& news) {
    if (news == last_said_) return;
    last_said_ = news;
    std::cerr << absl::FormatTime("%H:%M:%S", absl::Now(), absl::LocalTimeZone()) << " rollout "
              << rollout_.id() << ": " << Printable(news) << '\n';
  }

  Client& client_;
  const std::string holder_;
  const bool acts_;
  v1::Rollout rollout_;  // As it was last seen.
  const bool began_aborted_ = rollout_.state() == v1::ROLLOUT_STATE_ABORTED;
  RolloutActor actor_;
  bool paused_ = false;
  absl::Time last_change_ = SteadyNow();
  std::string last_said_;
};

}  // namespace

absl::StatusOr<v1::Rollout> Follow(Client& client, v1::Rollout rollout, const std::string& holder,
                                   const std::shared_ptr<Backend>& backend) {
  v1::ActOnRolloutRequest sign_of_life;
  sign_of_life.set_id(rollout.id());
  sign_of_life.set_holder(holder);
  absl::Notification ended;
  // On a thread of its own, since this one waits for commands.
  const std::jthread renewer([&] {
    while (backend != nullptr && !ended.WaitForNotificationWithTimeout(kRenewalInterval)) {
      client.Call<v1::ActOnRolloutResponse>(sign_of_life).IgnoreError();
    }
  });
  const absl::Cleanup end = [&] { ended.Notify(); };
  return Follower(client, std::move(rollout), holder, backend).Follow();
}

}  // namespace gpugate
