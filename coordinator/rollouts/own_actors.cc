#include "coordinator/rollouts/own_actors.h"

#include <chrono>

namespace gpugate {

void OwnActors::Start(const std::vector<int>& rollouts) {
  std::erase_if(threads_, [](const auto& thread) {
    return thread.second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  for (const int id : rollouts) {
    if (!threads_.contains(id))
      threads_[id] = std::async(std::launch::async, &OwnActors::Act, this, id);
  }
}

void OwnActors::Act(int rollout) const {
  RolloutActor::Options options = options_;
  options.rollout = rollout;
  RolloutActor actor(std::move(options));
  while (true) {
    const absl::StatusOr<v1::Rollout> seen = actor.Turn();
    if (seen.ok() && actor.has_news() && (actor.has_result() || !stopping_.HasBeenNotified()))
      continue;
    if (seen.ok() && !seen->lease().by_coordinator()) return;
    // An error is the store's, such as a full disk.
    const absl::Duration pause = seen.ok() ? absl::Milliseconds(50) : absl::Seconds(1);
    if (stopping_.WaitForNotificationWithTimeout(pause)) return;
  }
}

}  // namespace gpugate
