#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ACTOR_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ACTOR_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/clocks.h"
#include "coordinator/rollouts/action_lock.h"
#include "coordinator/rollouts/backend.h"
#include "gpugate/v1/rollout_service.pb.h"

namespace gpugate {

// Long enough for the coordinator's own pod to be moved by the upgrade that it is judging.
inline constexpr absl::Duration kOutagePatience = absl::Minutes(10);

// A name for this process that no other has: containers repeat host names and process ids.
std::string NewHolderName(std::string_view program);

// The holder of a lease, in the CLI or in the coordinator. It has the back end do what the
// coordinator offers, one action at a time, and decides nothing. For one thread.
class RolloutActor {
 public:
  struct Options {
    int rollout = 0;
    std::string holder;
    std::filesystem::path lock_folder;
    std::function<absl::StatusOr<v1::ActOnRolloutResponse>(const v1::ActOnRolloutRequest&)> call;
    std::function<absl::StatusOr<std::shared_ptr<Backend>>()> open_backend;
    Clocks clocks;
  };

  explicit RolloutActor(Options options) : options_(std::move(options)) {}

  // Tells the coordinator any news, and does what its answer calls for. Returns the rollout as that
  // answer had it. After an error, the next turn tells the same news again.
  absl::StatusOr<v1::Rollout> Turn();

  // Whether the next turn should come at once.
  bool has_news() const {
    return news_.has_begin() || news_.has_result() || news_.has_seen_ended();
  }
  bool has_result() const { return news_.has_result(); }

 private:
  v1::RolloutActionResult Perform(v1::Rollout rollout, const v1::RolloutAction& action);
  void Accept(const v1::ActOnRolloutResponse& response);

  const Options options_;
  v1::ActOnRolloutRequest news_;
  std::unique_ptr<ActionLock> lock_;
  std::optional<absl::Time> unavailable_since_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ACTOR_H_
