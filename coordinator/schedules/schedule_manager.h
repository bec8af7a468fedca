#ifndef GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_MANAGER_H_
#define GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_MANAGER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/runs/scheduler.h"
#include "coordinator/schedules/cron.h"

namespace gpugate {

// The schedules. A firing queues nothing: a node is due while the latest firing, or its present
// stack, is not the one that it was last measured for, and it gets a run only when it is idle. So
// firings never pile up, and a node that was away or busy catches up once. Thread-safe.
class ScheduleManager {
 public:
  // Judges a node's `runs`: the scheduled one, then its rechecks. If `may_recheck`, it may return
  // more that it has started in place of giving a verdict.
  using Judge = std::function<absl::StatusOr<std::vector<int>>(
      const v1::Schedule& schedule, const std::string& node, const std::vector<int>& runs,
      bool may_recheck)>;

  // All three must outlive it.
  ScheduleManager(Store& store, Registry& registry, Scheduler& scheduler, Clocks clocks,
                  Judge judge);

  // Reads the stored schedules, and makes those that came from a file the same as `from_file`.
  absl::Status Load(const std::vector<v1::Schedule>& from_file);

  absl::StatusOr<v1::Schedule> Add(v1::Schedule schedule, const Actor& actor);
  absl::StatusOr<v1::Schedule> Pause(const std::string& name, bool paused, const Actor& actor);
  absl::Status Remove(const std::string& name, const Actor& actor);
  std::vector<v1::Schedule> List();

  // Judges what has been measured, starts what is due, and dismisses the agents that are done.
  absl::Status Tick();

 private:
  // A node that gave way is left alone for a while, or until its agent connects anew.
  struct RetryDelay {
    absl::Time until;
    int connections = 0;
  };

  struct Entry {
    v1::Schedule schedule;
    NodeSelector nodes;
    std::optional<Cron> cron;
    absl::TimeZone zone;
    Store::ScheduledRuns scheduled_runs;
  };

  static absl::StatusOr<Entry> Compile(v1::Schedule schedule);
  // The latest firing, or nothing before the first.
  static std::optional<absl::Time> LatestFiring(const Entry& entry, absl::Time now);
  static Actor ActorOf(const Entry& entry, absl::Time now);

  absl::Status Put(v1::Schedule schedule, const Actor& actor, std::string_view action)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Entry*> Find(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::Schedule Describe(const Entry& entry) const;

  // The occasion that each due node is due for.
  std::map<std::string, std::string> DueNodes(const Entry& entry) const;
  absl::Status CloseScheduledRuns(Entry& entry, const Store::Queues& queues)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Store::ScheduledRun> FollowUp(const Entry& entry, const std::string& node,
                                               Store::ScheduledRun scheduled)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Adds the nodes that it has yet to finish with to `wanted`.
  absl::Status StartScheduledRuns(Entry& entry, std::set<std::string>& wanted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  Registry& registry_;
  Scheduler& scheduler_;
  const Clocks clocks_;
  const Judge judge_;

  absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, RetryDelay> retry_delays_ ABSL_GUARDED_BY(mutex_);
};

// Fills in a schedule's defaults, and refuses one that could not run.
absl::Status CompleteAndCheck(v1::Schedule& schedule);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULES_SCHEDULE_MANAGER_H_
