// What a stored rollout means, and how its state may change. Nothing here does any I/O.

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gpugate/v1/coordinator_service.pb.h"
#include "gpugate/v1/fleet.pb.h"
#include "gpugate/v1/rollout.pb.h"

namespace gpugate {

using Fleet = std::map<std::string, v1::Node>;       // What the agents report, by name.
using RolloutNodes = std::vector<v1::RolloutNode*>;  // Point into a rollout.
using Reasons = std::map<std::string, std::string>;  // By node.

// How the name of a lease's holder starts if that is the coordinator.
inline constexpr std::string_view kCoordinatorHolder = "the coordinator, process";

Fleet FleetByName(std::vector<v1::Node> nodes);

// Empty if the node is unknown, or reports none.
std::string DriverOf(const Fleet& fleet, const std::string& node);

// Whether it reports a driver, and not the `recorded` one.
bool HasStrayed(const Fleet& fleet, const std::string& node, const std::string& recorded);

// "580" takes in "580.95.05", as the versions of precompiled drivers do.
bool IsVersion(std::string_view reported, std::string_view wanted);

// The new driver, or in a rollback the node's old one.
const std::string& WantedDriver(const v1::Rollout& rollout, const v1::RolloutNode& node);

RolloutNodes NodesThatAre(v1::RolloutNodeState state, v1::Rollout& rollout);
std::vector<std::string> NamesOf(const RolloutNodes& nodes);
bool HasEnded(const v1::Rollout& rollout);

// It was left out from the start, and no back end is ever told to do anything to it.
inline bool TakesNoPart(const v1::RolloutNode& node) {
  return node.wave() == 0 && node.state() == v1::ROLLOUT_NODE_STATE_LEFT_OUT &&
         node.service() == v1::SERVICE_IN;
}

absl::StatusOr<v1::Rollout> Unpack(const v1::StoredRollout& stored);

// Those that are out of service, and until the rollout ends those that wait for their turn.
std::vector<std::string> HeldNodes(const v1::Rollout& rollout);

// Whether a node with these GPUs has passed.
bool IsProven(const v1::Rollout& rollout, const std::string& gpus);

// These record what is to happen to a node. The next step tells the back end.
void TakeOutOfService(v1::RolloutNode& node, const std::string& reason);
void ReturnToService(v1::RolloutNode& node);

// For a node that is to be measured afresh before its upgrade.
void ForgetBaselines(v1::RolloutNode& node);

void BeginStep(v1::Rollout& rollout, v1::RolloutStep step, absl::Time now);

// The batch passed.
void Pass(v1::Rollout& rollout);

// The batch stays out of service, with the reason. An unspecified outcome is an error. `way_out`
// names the flag or the command that would let the rollout go on.
void Stop(v1::Rollout& rollout, v1::Outcome outcome, const std::string& reason,
          const std::string& way_out = "");

// Undoes Stop.
void Restart(v1::Rollout& rollout);

// Takes busy nodes out of the batch. A like node of a later wave takes the place of each, so that
// a wave proves as much as it was meant to.
void Defer(v1::Rollout& rollout, const Reasons& busy);

// Sets bad nodes of the batch aside. Stops instead if they are too many, or if nothing shows that
// the fault is theirs rather than their model's.
void MarkFailed(v1::Rollout& rollout, const Reasons& bad, const std::string& way_out = "");

// Stops if a node's driver has changed before its turn. Returns whether one has.
bool StopIfStrayed(v1::Rollout& rollout, const Fleet& fleet);

// Turns the whole rollout round: each node whose driver may have changed waits for its old one.
void BeginRollback(v1::Rollout& rollout, const Fleet& fleet);

// Turns round only the batch that has just failed.
void BeginUndo(v1::Rollout& rollout, absl::Time now);

// That batch is back. The rollout stops as it would have, or ends if no node has the new driver.
void EndUndo(v1::Rollout& rollout, const Fleet& fleet);

inline absl::Duration ToDuration(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds());
}

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_H_
