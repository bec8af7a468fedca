// A rollout's state machine.
//
// The rollout. Commands are in operator_commands.h, and leases and errors in actions.h.
//
//   From         On                                                          To
//   RUNNING      no node is left, and the back end has finished              DONE or ROLLED_BACK
//   RUNNING      a failure, a time-out, an error, pause, a lapsed lease      STOPPED
//   RUNNING      a failure after a change of driver, with rollback_on_fail   RUNNING, with an undo
//   RUNNING      the end of an undo, if other nodes have the new driver      STOPPED
//   STOPPED      resume, or the return of the lapsed lease's holder          RUNNING
//   DONE         resume, if nodes are set aside; ROLLED_BACK likewise        RUNNING
//   any          rollback                                                    RUNNING, rolling back
//   RUNNING      abort; STOPPED likewise                                     ABORTED
//
// Its batch. A failure sets the bad nodes aside and takes the step again, or stops the rollout.
//
//   Step            Waits for                                  Then
//   (none)          room under max_unavailable, or a bake      DRAIN
//   DRAIN           jobs to end; late nodes are deferred       BASELINE; CHANGE_DRIVER if it is too
//                                                              late for one; GATE after a bake
//   BASELINE        the suite, and its controls                PAIR_BASELINE, without sick nodes
//   PAIR_BASELINE   all-reduce, and its controls               CHANGE_DRIVER
//   CHANGE_DRIVER   an earlier change to land, then this one   AWAIT_DRIVER
//   AWAIT_DRIVER    the agents to report the driver            GATE
//   GATE            the suite, its controls, the verdict       PAIR_GATE
//   PAIR_GATE       the same for pairs that are still whole    NEW_PAIR_GATE
//   NEW_PAIR_GATE   the same for one node with no partner      itself; at last (none), with a pass
//
// Its nodes. Only a pass or a release returns a node whose driver may have changed.
//
//   From        To
//   PENDING     ACTIVE; LEFT_OUT in a rollback, if its driver never changed; RELEASED
//   ACTIVE      UPGRADED, BAKING or RESTORED on a pass; SET_ASIDE; DEFERRED; PENDING; RELEASED
//   BAKING      ACTIVE
//   DEFERRED    PENDING on resume; RELEASED
//   SET_ASIDE   PENDING on a resume that tries it again; ACTIVE in its batch's undo; RELEASED
//   RESTORED    PENDING on the resume after an undo
//   any other   PENDING in a rollback, if its driver may have changed

#ifndef GPUGATE_COORDINATOR_ROLLOUTS_STEP_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_STEP_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "coordinator/rollouts/rollout.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// All that a step knows of the world.
struct Observations {
  absl::Time now;
  absl::Time start_time;  // Of the coordinator. Agents need a moment to find it again.
  Fleet fleet;
  std::set<std::string> measuring;  // The nodes that have a run to finish.
  std::map<int, v1::Run> runs;      // Those of RunsToObserve that exist.

  // Answers to the orders of a step that changed nothing, which is then taken again.
  std::optional<v1::RolloutActionResult> answer;
  std::optional<v1::Verdict> verdict;
  std::optional<Reasons> sick;
};

// What a step wants done. Each is safe to ask for twice.
struct Orders {
  std::optional<v1::RolloutAction> action;  // For the holder of the lease.
  // Their ids are to go into the batch's fields of the same names.
  std::optional<v1::RunSpec> run;
  std::optional<v1::RunSpec> control_run;
  int cancel_run = 0;
  std::optional<v1::GateRequest> gate;  // With its rechecks. Answered by `verdict`.
  std::vector<std::string> examine;     // Nodes of the batch's run. Answered by `sick`.
  std::string waiting_for;
};

std::vector<int> RunsToObserve(const v1::Rollout& rollout);

// Takes one small step. It reads no clock and does no I/O, so the same arguments give the same
// result, and after a crash the same step is simply taken again. It does nothing without a lease,
// or while an action is under way; and it has the back end told of nodes that leave or return
// before it decides anything else.
Orders Step(v1::Rollout& rollout, const Observations& seen);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_STEP_H_
