// A short form of rollout-accuracy.

#include "tests/support/rollout_simulation.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

// The noisier of the two recordings.
SimulatedRollout UnderDrift(uint64_t seed) {
  return {.seed = seed, .models = {"h200-a"}, .drift = 0.1};
}

TEST(RolloutAccuracyTest, HealthyRolloutsFinishUnderADriftOnlyWithControls) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    SimulatedRollout setup = UnderDrift(seed);
    const v1::Rollout rollout = Simulate(setup);
    EXPECT_EQ(rollout.state(), v1::ROLLOUT_STATE_DONE) << rollout.reason();
    setup.controls = false;
    EXPECT_EQ(Simulate(setup).outcome(), v1::OUTCOME_FAIL);
  }
}

TEST(RolloutAccuracyTest, LaunchRegressionFailsBeforeAQuarterOfTheNodesHaveIt) {
  int early = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SimulatedRollout setup = UnderDrift(seed);
    setup.launch_slowdown = 0.25;
    const v1::Rollout rollout = Simulate(setup);
    if (rollout.reason().starts_with("launch/") && NodesWithNewDriver(rollout) < 16) ++early;
  }
  EXPECT_GE(early, 19);
}

}  // namespace

}  // namespace gpugate
