#ifndef GPUGATE_COORDINATOR_ROLLOUTS_OWN_ACTORS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_OWN_ACTORS_H_

#include <future>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/notification.h"
#include "coordinator/rollouts/actor.h"

namespace gpugate {

// The coordinator as the holder of leases: a thread for each rollout, since a command may take an
// hour. Start is for one thread.
class OwnActors {
 public:
  // `options.rollout` is ignored.
  explicit OwnActors(RolloutActor::Options options) : options_(std::move(options)) {}
  OwnActors(const OwnActors&) = delete;
  OwnActors& operator=(const OwnActors&) = delete;
  // Waits for actions that have begun: half an upgrade is worse than a whole one.
  ~OwnActors() { stopping_.Notify(); }

  const std::string& holder() const { return options_.holder; }

  // Gives each rollout a thread, if it has none. A thread ends with its lease.
  void Start(const std::vector<int>& rollouts);

 private:
  void Act(int rollout) const;

  const RolloutActor::Options options_;
  absl::Notification stopping_;
  std::map<int, std::future<void>> threads_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_OWN_ACTORS_H_
