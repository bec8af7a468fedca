#ifndef GPUGATE_AGENT_DAEMON_AGENT_H_
#define GPUGATE_AGENT_DAEMON_AGENT_H_

#include <atomic>
#include <memory>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "agent/daemon/agent_options.h"

namespace gpugate {

class Worker;

// Keeps a Worker connected to the coordinator, for as long as the object lives.
class Agent {
 public:
  // Does not wait for the coordinator, which need not be up yet.
  static absl::StatusOr<std::unique_ptr<Agent>> Start(const AgentOptions& options);

  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  // Kills the runners. The coordinator asks again for the trials that were cut short.
  ~Agent();

  bool registered() const { return registered_; }
  // For an agent that was started to run once: no work is due.
  bool dismissed() const { return dismissed_; }
  // Why the latest connection ended or was refused. OK before the first has.
  absl::Status last_failure() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  Agent(Endpoint coordinator, std::unique_ptr<Worker> worker);

  void StayConnected();
  absl::Status RunSession();

  const Endpoint coordinator_;
  const std::unique_ptr<Worker> worker_;
  std::atomic<bool> registered_ = false;
  std::atomic<bool> dismissed_ = false;
  mutable absl::Mutex mutex_;
  absl::Status last_failure_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stopping_;
  std::thread thread_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_AGENT_H_
