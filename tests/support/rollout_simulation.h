// Puts whole rollouts through the real step function and the real gate, on fleets whose noise is
// that of the recordings: each measurement replays a block of consecutive trials.

#ifndef GPUGATE_TESTS_SUPPORT_ROLLOUT_SIMULATION_H_
#define GPUGATE_TESTS_SUPPORT_ROLLOUT_SIMULATION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gpugate/v1/rollout.pb.h"

namespace gpugate {

struct SimulatedRollout {
  uint64_t seed = 0;
  int nodes = 64;                   // Of eight GPUs each.
  std::vector<std::string> models;  // Of kRecordedGpus, which the nodes take in turn.
  bool controls = true;
  double idle_share = 1;  // Of the nodes in service, drawn afresh for each batch.
  // Of every node and benchmark, between each batch's baseline and its gate.
  double drift = 0;
  double launch_slowdown = 0;  // The new driver's.
};

// With the default waves and cap, and no pairs, since no collective was recorded. Returns the
// rollout as it stands when it first stops or ends.
v1::Rollout Simulate(const SimulatedRollout& setup);

int NodesWithNewDriver(const v1::Rollout& rollout);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_ROLLOUT_SIMULATION_H_
