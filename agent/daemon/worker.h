#ifndef GPUGATE_AGENT_DAEMON_WORKER_H_
#define GPUGATE_AGENT_DAEMON_WORKER_H_

#include <atomic>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "agent/daemon/agent_options.h"
#include "agent/daemon/spool.h"
#include "agent/trials/trial_driver.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// The part of the agent that does not touch the network. It does assignments on its own thread, and
// decides what to tell the coordinator. It keeps working while there is no connection. Thread-safe.
class Worker {
 public:
  // Fails if the state folder or the runner is unusable.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(const AgentOptions& options);

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Starts the conversation anew: a Hello, then every trial that has no receipt.
  void OnConnected() ABSL_LOCKS_EXCLUDED(mutex_);
  void OnDisconnected() ABSL_LOCKS_EXCLUDED(mutex_);

  void Handle(const v1::AttachResponse& message) ABSL_LOCKS_EXCLUDED(mutex_);

  // The next message for the coordinator, or nothing after `timeout` or without a connection.
  std::optional<v1::AttachRequest> NextMessage(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  Worker(AgentOptions options, UniqueFd lock, Spool spool, v1::Hello hello);

  void Loop();
  absl::Status Do(const v1::Assignment& assignment);
  absl::Status DoInGroup(const v1::Assignment& assignment, TrialDriver& driver);
  absl::StatusOr<v1::GroupStart> AwaitStart(v1::GroupReady ready);
  void Conclude(const v1::Assignment& assignment, const absl::Status& status);
  absl::Status CheckFree() const;
  absl::Status RefreshInventory();
  void RefreshLabels();
  void Report(const v1::TrialReport& report);
  void SayIfReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  AgentOptions options_;
  const UniqueFd state_lock_;
  std::atomic<bool> cancelled_ = false;
  v1::Inventory inventory_;  // Used only by the working thread.

  absl::Mutex mutex_;
  Spool spool_ ABSL_GUARDED_BY(mutex_);
  v1::Hello hello_ ABSL_GUARDED_BY(mutex_);
  bool is_connected_ ABSL_GUARDED_BY(mutex_) = false;
  std::deque<v1::AttachRequest> outbox_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::Assignment> assignment_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::GroupStart> group_start_ ABSL_GUARDED_BY(mutex_);
  // Ready is sent only once for each assignment, so that the coordinator never acts on a stale one.
  bool said_ready_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_WORKER_H_
