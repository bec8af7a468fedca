#ifndef GPUGATE_COORDINATOR_RUNS_SCHEDULER_H_
#define GPUGATE_COORDINATOR_RUNS_SCHEDULER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/runs/rank_group.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Fills in a spec's defaults, and refuses what no agent could do or may do.
absl::Status CompleteAndCheck(v1::RunSpec& spec);

// Hands each node its runs, one at a time and in order. The queue is in the store, so a restart
// needs no recovery. Thread-safe.
class Scheduler : private RankGroup::Host {
 public:
  struct Options {
    Clocks clocks;
    absl::Duration node_timeout;  // How long a run waits for a node that is offline or busy.
    // Called once a node has new results.
    std::function<void(const std::string& node)> on_results;
  };

  // `store` and `registry` must outlive the scheduler.
  Scheduler(Store& store, Registry& registry, Options options);

  // With a `request_id` it is safe to repeat; see CreateRunRequest.
  absl::StatusOr<v1::Run> CreateRun(v1::RunSpec spec, const Actor& actor,
                                    const std::string& request_id = "");
  absl::StatusOr<v1::Run> CancelRun(int id, const Actor& actor);

  // Online, with nothing to do.
  bool IsIdle(const std::string& node);

  // The node's stream has begun or ended; whatever was said on the last one no longer holds.
  void OnInterrupted(const std::string& node);
  absl::Status OnReady(const std::string& node);
  absl::Status OnRefusal(const std::string& node, const v1::Refusal& refusal);
  absl::Status OnGroupReady(const std::string& node, const v1::GroupReady& ready);
  absl::Status OnGroupReport(const std::string& node, const v1::GroupReport& report);

  // Sends a receipt, unless the store fails. Returns whether the trial is new.
  absl::StatusOr<bool> OnTrial(const std::string& node, const v1::TrialReport& report);

  // Gives up on nodes that are lost, and offers work again to those that were busy.
  absl::Status Tick();

 private:
  using GroupKey = std::pair<int, int>;  // The run and the group.

  struct Agent {
    bool ready = false;
    bool has_work = false;
    bool assigned = false;
    // The fields below are about `run`, the node's next run.
    int run = 0;
    int group = 0;
    int interruptions = 0;  // Since its last trial.
    std::optional<absl::Time> busy_since;
    absl::Time next_try = absl::InfinitePast();
  };

  // RankGroup::Host. A group is only ever called with the lock held.
  void Assign(const std::string& node,
              v1::Assignment assignment) override ABSL_NO_THREAD_SAFETY_ANALYSIS;
  void Send(const std::string& node, v1::AttachResponse message) override;
  void OnProgress(const std::string& node) override ABSL_NO_THREAD_SAFETY_ANALYSIS;
  absl::Time Now() const override;

  absl::Status Dispatch(const std::vector<std::string>& nodes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The node's next task, if it can be handed out by itself now.
  absl::StatusOr<std::optional<Store::TaskRecord>> Consider(const std::string& node)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status OnBusy(const Store::TaskRecord& task, const std::string& node,
                      const std::string& reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Also ends the tasks of the nodes that cannot go on without this one.
  absl::Status EndTask(const Store::TaskRecord& task, const std::string& node,
                       const std::string& reason, bool gives_way = false)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Null if the agent is in no group that is under way.
  RankGroup* GroupOf(const Agent& agent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WithGroup(const Store::TaskRecord& task,
                         absl::FunctionRef<absl::Status(RankGroup&)> step)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Step(GroupKey key, absl::FunctionRef<absl::Status(RankGroup&)> step)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void SendCancellation(const std::string& node, const std::string& run_key);

  Store& store_;
  Registry& registry_;
  const Options options_;

  absl::Mutex mutex_;
  std::map<std::string, Agent> agents_ ABSL_GUARDED_BY(mutex_);
  std::map<GroupKey, std::unique_ptr<RankGroup>> groups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RUNS_SCHEDULER_H_
