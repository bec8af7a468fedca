#ifndef GPUGATE_COORDINATOR_RUNS_GROUP_TRIAL_H_
#define GPUGATE_COORDINATOR_RUNS_GROUP_TRIAL_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// One trial of a group of nodes: gathers them, numbers their ranks, and makes one trial of their
// reports. It sends nothing and stores nothing.
class GroupTrial {
 public:
  // The first node leads.
  explicit GroupTrial(std::vector<std::string> nodes);

  const std::string& key() const { return key_; }
  const std::vector<std::string>& nodes() const { return nodes_; }

  // Once the last node is ready, a start for each of `nodes`; until then, none. An error means that
  // these nodes cannot form a group.
  absl::StatusOr<std::vector<v1::GroupStart>> OnReady(const std::string& node,
                                                      v1::GroupReady ready);

  // The group's trial, once every node has reported or a rank is known to have died. Its run,
  // number and time are left to the caller.
  absl::StatusOr<std::optional<v1::Trial>> OnReport(const std::string& node, v1::Trial report);

 private:
  absl::Status CheckVersions() const;
  void AppendWorkloads(v1::Trial& trial) const;
  absl::StatusOr<v1::Trial> Combine() const;

  std::string key_;
  std::vector<std::string> nodes_;
  std::string group_id_;
  std::map<std::string, v1::Trial> parts_;  // Of the nodes that are ready; then, their reports.
  std::vector<const v1::Trial*> reports_;   // In the order in which they came.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RUNS_GROUP_TRIAL_H_
