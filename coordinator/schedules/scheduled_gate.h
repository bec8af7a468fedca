#ifndef GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_
#define GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"
#include "coordinator/verdicts/live_gates.h"

namespace gpugate {

// What a schedule does with one node's results: judges them against the node's baseline and stores
// the verdict. A node with no baseline gets its first one.
class ScheduledGate {
 public:
  // `policy` is asked for at each verdict, since rollouts add waivers to it.
  ScheduledGate(Store& store, LiveGates& gates, std::function<v1::Policy()> policy);

  // See ScheduleManager::Judge.
  absl::StatusOr<std::vector<int>> Judge(const v1::Schedule& schedule, const std::string& node,
                                         const std::vector<int>& runs, bool may_recheck,
                                         absl::Time now);

 private:
  Store& store_;
  LiveGates& gates_;
  const std::function<v1::Policy()> policy_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_
