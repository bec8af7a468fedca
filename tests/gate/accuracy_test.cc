// The quick version of tests/benchmarks/gate_accuracy.cc.

#include <cmath>
#include <random>

#include "gate/judge.h"
#include "tests/support/gate_simulation.h"
#include "tests/support/reboot_cases.h"
#include "tests/support/recording.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

TEST(AccuracyTest, RecordedBlocksMeetTheTargets) {
  const BlockTallies tallies = TallyBlocks(/*stride=*/3);
  EXPECT_LE(tallies.unchanged.Share(v1::OUTCOME_FAIL), 0.001);
  EXPECT_GE(tallies.unchanged.Share(v1::OUTCOME_PASS), 0.97);
  EXPECT_LE(tallies.slower.Share(v1::OUTCOME_PASS), 0.001);
  EXPECT_GE(tallies.slower.Share(v1::OUTCOME_FAIL), 0.90);
  EXPECT_GE(tallies.slower_gpu_bound.Share(v1::OUTCOME_FAIL), 0.99);
}

TEST(AccuracyTest, RealSlowdownsAlwaysFailNamingWhatMoved) {
  for (const std::string gpu : kRecordedGpus) {
    for (const auto& [setting, moved] : {std::pair("/tf32-off", "gemm/tf32/4096"),
                                         {"/one-connection", "streams/4"},
                                         {"/launch-blocking", "streams/4"},
                                         {"/eager-loading", "startup/cublas"}}) {
      for (size_t start = 0; start + kBlock <= Medians(gpu + "/unchanged").size(); ++start) {
        EXPECT_THAT(Regressed(JudgeBlocks(gpu + "/unchanged", start, gpu + setting, 0)),
                    AllOf(Contains(moved), Not(Contains("memory/copy"))));
      }
    }
  }
}

TEST(AccuracyTest, UnchangedFleetsPass) {
  Tally tally;
  for (uint64_t seed = 0; seed < 200; ++seed)
    tally.Add(JudgeLive({.nodes = seed % 4 < 2 ? 1 : 8, .seed = seed}));
  EXPECT_LE(tally.Share(v1::OUTCOME_FAIL), 0.001);
  EXPECT_GE(tally.Share(v1::OUTCOME_PASS), 0.97);
}

TEST(AccuracyTest, OneGpuInEightThousandIsNamed) {
  const v1::Verdict verdict =
      JudgeLive({.nodes = 1000, .slower = [](int node, int gpu, const v1::Benchmark& benchmark) {
                   return node == 617 && gpu == 5 && benchmark.name() == "gemm/bf16/8192";
                 }});
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(verdict.comparisons(0).subject().gpus(), ElementsAre("GPU-617-5"));
  EXPECT_NE(verdict.comparisons(1).assessment(), v1::ASSESSMENT_REGRESSED);
}

TEST(AccuracyTest, OneModelThatRegressesIsNamed) {
  const v1::Verdict verdict =
      JudgeLive({.nodes = 8, .slower = [](int node, int /*gpu*/, const v1::Benchmark& benchmark) {
                   return node % 2 == 1 && benchmark.name() == "memory/read";
                 }});
  std::vector<std::string> models;
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() == v1::ASSESSMENT_REGRESSED && comparison.subject().node().empty())
      models.push_back(comparison.subject().model());
  }
  EXPECT_THAT(models, ElementsAre("NVIDIA H200"));
}

TEST(AccuracyTest, FullSuiteAcrossARebootGetsTheVerdictsThatItDeserves) {
  constexpr int kGates = 4;
  const std::vector<v1::Outcome> deserved = {
      v1::OUTCOME_PASS, v1::OUTCOME_PASS,         v1::OUTCOME_UNSPECIFIED, v1::OUTCOME_FAIL,
      v1::OUTCOME_FAIL, v1::OUTCOME_INCONCLUSIVE, v1::OUTCOME_PASS};
  const std::vector<RebootCase> rows = RebootCases();
  ASSERT_THAT(rows, SizeIs(deserved.size()));
  for (size_t row = 0; row < rows.size(); ++row) {
    const RebootTally tally = TallyCase(rows[row], /*nodes=*/8, kGates);
    EXPECT_EQ(tally.said_so, kGates) << rows[row].name;
    // With a shift of 1%, anything but a failure will do.
    if (deserved[row] == v1::OUTCOME_UNSPECIFIED) {
      EXPECT_EQ(tally.Share(v1::OUTCOME_FAIL), 0);
    } else {
      EXPECT_EQ(tally.Share(deserved[row]), 1) << rows[row].name;
    }
  }
}

// Three noisy trials on one host, and eight on another that is just as fast.
TEST(AccuracyTest, AnotherHostKeepsTheBaselinesNoise) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.08);
  Tally unchanged;
  Tally slower;
  for (int gate = 0; gate < 400; ++gate) {
    Evidence evidence = {.other_machines = true};
    Sides& sides = evidence.stacks["default"];
    for (int number = 0; number < 11; ++number) {
      const bool is_baseline = number < 3;
      v1::Trial trial = Medians("h100-b/unchanged").front();
      trial.mutable_measurements()->DeleteSubrange(1, trial.measurements_size() - 1);
      v1::Measurement& copy = *trial.mutable_measurements(0);
      trial.set_node(is_baseline ? "old" : "new");
      trial.mutable_gpus(0)->set_uuid(trial.node());
      copy.set_gpus(0, trial.node());
      SlowDown(copy, is_baseline ? std::expm1(noise(random)) : 0.06 * (gate % 2));
      (is_baseline ? sides.baseline : sides.candidate).Add(trial);
    }
    (gate % 2 == 0 ? unchanged : slower).Add(Judge(evidence, {}));
  }
  EXPECT_LE(unchanged.Share(v1::OUTCOME_FAIL), kRisk);
  EXPECT_LE(slower.Share(v1::OUTCOME_PASS), kRisk);
}

}  // namespace
}  // namespace gpugate
