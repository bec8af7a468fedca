// The quick version of tests/benchmarks/gate_accuracy.cc.

#include "tests/support/gate_simulation.h"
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

}  // namespace
}  // namespace gpugate
