#include "gate/changes.h"

#include "tests/support/fleet_history.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using Where = FleetHistory::Where;

bool IsCopy(const Where& where) { return where.benchmark->name() == "memory/copy"; }

TEST(ChangesTest, LibraryThatFourNodesGotIsBlamedAndALaterDriverIsCleared) {
  FleetHistory fleet({.nodes = 12});
  const auto has_new_nccl = [](int night, int node) { return node < 4 && night >= 8 + node; };
  fleet.stack = [&](int night, int node, v1::Stack& stack) {
    (*stack.mutable_versions())["nccl"] = has_new_nccl(night, node) ? "2.28" : "2.27";
    // One of the four gets both on one night.
    (*stack.mutable_versions())["driver"] = night >= 11 ? "580" : "570";
  };
  fleet.slowdown = [&](const Where& where) {
    return IsCopy(where) && has_new_nccl(where.night, where.node) ? 0.06 : 0;
  };
  const v1::FindChangesResponse found = fleet.Changes(20);
  ASSERT_THAT(found.changes(), SizeIs(1));
  const v1::ResultChange& change = found.changes(0);
  EXPECT_EQ(change.cause(), "nccl");
  EXPECT_EQ(change.cause_after(), "2.28");
  EXPECT_THAT(change.nodes(), ElementsAre("gpu-0000", "gpu-0001", "gpu-0002", "gpu-0003"));
  EXPECT_EQ(change.run(), 9);
  EXPECT_NEAR(change.slowdown(), 0.06, 0.005);
  ASSERT_THAT(found.cleared(), SizeIs(1));
  EXPECT_EQ(found.cleared(0).name(), "driver");
  EXPECT_THAT(found.cleared(0).nodes(), SizeIs(12));
  EXPECT_THAT(fleet.Changes(20, /*first_night_asked=*/13).changes(), IsEmpty());
}

TEST(ChangesTest, OneGpuThatStepsOnTheNightOfAHarmlessDriverHasNoCause) {
  FleetHistory fleet({.nodes = 12});
  fleet.stack = [](int night, int, v1::Stack& stack) {
    (*stack.mutable_versions())["driver"] = night >= 6 ? "580" : "570";
  };
  fleet.slowdown = [](const Where& where) {
    return where.night >= 6 && where.node == 7 && where.gpu == 2 ? 0.1 : 0;
  };
  const v1::FindChangesResponse found = fleet.Changes(12);
  ASSERT_THAT(found.changes(), SizeIs(1));
  EXPECT_EQ(found.changes(0).cause(), "none");
  EXPECT_THAT(found.changes(0).gpus(), ElementsAre("GPU-7-2"));
  EXPECT_THAT(found.changes(0).also_changed(), ElementsAre("driver"));
}

TEST(ChangesTest, CreepIsOneChangeAndNotStairs) {
  for (const double each_night : {0.001, 0.005}) {
    FleetHistory fleet({.nodes = 4, .between_nights = 0.002});
    fleet.slowdown = [&](const Where& where) {
      return IsCopy(where) && where.node == 1 ? each_night * where.night : 0;
    };
    const v1::FindChangesResponse found = fleet.Changes(40);
    ASSERT_THAT(found.changes(), SizeIs(1)) << each_night;
    EXPECT_EQ(found.changes(0).kind(), v1::ResultChange::KIND_CREEP);
    EXPECT_NEAR(found.changes(0).slowdown(), 39 * each_night, 0.012);
  }
}

TEST(ChangesTest, OneSlowNightIsNoStepUnlessItIsTheLatestAndGlaring) {
  FleetHistory fleet({.nodes = 4});
  fleet.slowdown = [](const Where& where) {
    return IsCopy(where) && where.night == 9 && where.node == 0 ? 0.2 : 0;
  };
  EXPECT_THAT(fleet.Changes(14).changes(), IsEmpty());
  const v1::FindChangesResponse found = fleet.Changes(10);
  ASSERT_THAT(found.changes(), SizeIs(1));
  EXPECT_TRUE(found.changes(0).unconfirmed());
}

TEST(ChangesTest, DriverThatWasTriedForOneNightStepsTwice) {
  FleetHistory fleet({.nodes = 4});
  fleet.stack = [](int night, int, v1::Stack& stack) {
    (*stack.mutable_versions())["driver"] = night == 5 ? "580" : "570";
  };
  fleet.slowdown = [](const Where& where) { return IsCopy(where) && where.night == 5 ? 0.04 : 0; };
  const v1::FindChangesResponse found = fleet.Changes(10);
  ASSERT_THAT(found.changes(), SizeIs(2));
  EXPECT_EQ(found.changes(1).cause_after(), "580");
  EXPECT_GT(found.changes(1).slowdown(), 0);
  EXPECT_THAT(found.cleared(), IsEmpty());
}

TEST(ChangesTest, StepIsSeenAcrossRevisionsOnlyIfTheyTakeTheSameSamples) {
  const auto is_launch = [](const v1::Benchmark& one) { return one.name() == "launch/async"; };
  const auto changes = [&](int old_revision) {
    FleetHistory fleet({.nodes = 1});
    fleet.slowdown = [&](const Where& where) {
      return is_launch(*where.benchmark) && where.night >= 6 ? 2 : 0;
    };
    std::vector<SummarisedRun> runs;
    for (int night = 0; night < 12; ++night) {
      auto& benchmarks = *runs.emplace_back(fleet.Measure(night, 0)).summary.mutable_benchmarks();
      std::ranges::find_if(benchmarks, is_launch)->set_revision(night < 6 ? old_revision : 3);
    }
    ChangeFinder finder({.since = FleetHistory::TimeOf(0)});
    finder.AddNode(FleetHistory::NodeName(0), runs, {});
    return std::move(finder).Finish().changes_size();
  };
  EXPECT_EQ(changes(/*old_revision=*/2), 1);
  EXPECT_EQ(changes(/*old_revision=*/1), 0);
}

TEST(ChangesTest, ShortHistorySaysHowManyRunsAreNeeded) {
  const v1::FindChangesResponse found = FleetHistory({.nodes = 2}).Changes(3);
  EXPECT_EQ(found.series(), 0);
  ASSERT_THAT(found.gaps(), SizeIs(1));
  EXPECT_EQ(found.gaps(0).reason(), "too short a history: 3 runs of one suite, and 4 are needed");
}

TEST(ChangeAccuracyTest, StepsOfThreePercentAreFoundAndNothingElse) {
  const ChangeAccuracy accuracy = TryChanges({.nodes = 40}, /*nights=*/60, /*steps=*/30);
  EXPECT_EQ(accuracy.found, 30);
  EXPECT_EQ(accuracy.false_changes, 0);
}

}  // namespace
}  // namespace gpugate
