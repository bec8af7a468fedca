#ifndef GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_
#define GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

// What a schedule does with one node's results: judges them against the node's baseline and stores
// the verdict. A node with no baseline gets one, if it first passes against a baseline that a
// person accepted for its GPU model, or there is none.
class ScheduledGate {
 public:
  ScheduledGate(Store& store, const Registry& registry, v1::Policy policy);

  // See ScheduleManager::Judge.
  absl::StatusOr<std::vector<v1::RunSpec>> Judge(const v1::Schedule& schedule,
                                                 const std::string& node,
                                                 const std::vector<int>& runs, bool may_recheck,
                                                 absl::Time now);

 private:
  absl::StatusOr<bool> ModelHasAcceptedBaseline(const std::string& node, const std::string& name,
                                                const std::string& suite);

  Store& store_;
  const Registry& registry_;
  const v1::Policy policy_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_SCHEDULES_SCHEDULED_GATE_H_
