#ifndef GPUGATE_COORDINATOR_SCHEDULER_SCHEDULER_H_
#define GPUGATE_COORDINATOR_SCHEDULER_SCHEDULER_H_

#include <set>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "coordinator/scheduler/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

// The run queue. Each node does one run at a time, oldest first. The queue lives in the store, and
// an agent that says Ready gets whichever trials the store lacks; so a restart of either side needs
// no recovery of its own. Thread-safe.
class Scheduler {
 public:
  // A node's unfinished runs wait `node_timeout` for it to come back.
  Scheduler(Store& store, Registry& registry, absl::Clock& clock, absl::Duration node_timeout);

  absl::StatusOr<v1::Run> CreateRun(v1::RunSpec spec);
  absl::StatusOr<v1::Run> CancelRun(int id);

  // The agent has connected, and is busy until it says otherwise.
  void OnHello(const std::string& node);
  absl::Status OnReady(const std::string& node);
  absl::Status OnRefusal(const std::string& node, const v1::Refusal& refusal);

  // Sends a receipt, unless the store fails. Returns whether the trial is new and not a recheck.
  absl::StatusOr<bool> OnTrial(const std::string& node, const v1::TrialReport& report);

  absl::Status GiveUpOnLostNodes();

 private:
  absl::Status Dispatch(const std::string& node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SendCancellation(const std::string& node, const std::string& run_key);

  Store& store_;
  Registry& registry_;
  absl::Clock& clock_;
  const absl::Duration node_timeout_;

  absl::Mutex mutex_;
  std::set<std::string> ready_nodes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULER_SCHEDULER_H_
