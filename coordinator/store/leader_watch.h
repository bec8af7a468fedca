#ifndef GPUGATE_COORDINATOR_STORE_LEADER_WATCH_H_
#define GPUGATE_COORDINATOR_STORE_LEADER_WATCH_H_

#include <atomic>
#include <functional>
#include <thread>

#include "absl/synchronization/notification.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Keeps asking the database whether a store still has the leader's lock, which also shows the other
// coordinators that this one is awake.
class LeaderWatch {
 public:
  struct Options {
    // For this long without an answer, the lock counts as lost.
    absl::Duration timeout = absl::Seconds(8);
    // Called from a thread of the watch, perhaps more than once.
    std::function<void(const absl::Status& cause)> on_lost = [](const absl::Status&) {};
  };

  LeaderWatch(Store& store, Options options);
  LeaderWatch(const LeaderWatch&) = delete;
  LeaderWatch& operator=(const LeaderWatch&) = delete;
  ~LeaderWatch() { stopping_.Notify(); }

 private:
  void Ask(Store& store);
  void AwaitSilence() const;

  const Options options_;
  std::atomic<int64_t> confirmed_at_;  // In nanoseconds of SteadyNow.
  absl::Notification stopping_;
  // Two, since a question may hang.
  std::jthread asking_;
  std::jthread timing_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_LEADER_WATCH_H_
