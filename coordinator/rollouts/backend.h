#ifndef GPUGATE_COORDINATOR_ROLLOUTS_BACKEND_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_BACKEND_H_

#include <string>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/rollout.h"

namespace gpugate {

// Whoever takes nodes out of service and changes their driver. Every call is safe to repeat, since
// a crash can come between a call and its record. Unavailable is worth trying again.
class Backend {
 public:
  struct Unsettled {
    Reasons working;
    Reasons failed;
  };

  virtual ~Backend() = default;

  // Checks that a new rollout can work, and changes nothing but `rollout`: sets its `backend`,
  // records what a rollback will need, and leaves out the nodes that are not its to change.
  virtual absl::Status RecordStartingState(const Fleet& fleet, v1::Rollout& rollout) = 0;

  // Checks that a stored rollout is one of this back end's.
  virtual absl::Status Recognise(const v1::Rollout& rollout) = 0;

  // Sets `was_cordoned` on nodes that are about to be taken out.
  virtual absl::Status NoteCordons(const RolloutNodes& nodes) = 0;

  // Keeps new work off the nodes, and puts their reasons on them. Ends no job.
  virtual absl::Status TakeOut(const v1::Rollout& rollout, const RolloutNodes& nodes) = 0;

  // The nodes that still have work.
  virtual absl::StatusOr<Reasons> Busy(const RolloutNodes& nodes) = 0;

  // Starts to give the nodes their wanted driver, which is the same for all. Aborted if it was
  // started and failed, perhaps only on some.
  virtual absl::Status ChangeDriver(const v1::Rollout& rollout, const RolloutNodes& nodes) = 0;

  // The nodes on which that has not finished.
  virtual absl::StatusOr<Unsettled> CheckChange(const RolloutNodes& nodes) = 0;

  // Undoes TakeOut, and nothing that anybody else did.
  virtual absl::Status Return(const v1::Rollout& rollout, const RolloutNodes& nodes) = 0;

  // Tidies up after the last batch. Returns what a person should know, or nothing.
  virtual absl::StatusOr<std::string> Finish(const v1::Rollout& rollout, const Fleet& fleet) = 0;
};

// What TakeOut puts on a node.
inline std::string PostedReason(const v1::Rollout& rollout, const v1::RolloutNode& node) {
  return "gpugate rollout " + std::to_string(rollout.id()) + ": " + node.reason();
}

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_BACKEND_H_
