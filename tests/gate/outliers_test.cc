#include "gate/outliers.h"

#include "tests/support/fleet_history.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::vector<std::string> NamedGpus(const v1::FindOutliersResponse& found) {
  std::vector<std::string> gpus;
  for (const v1::Outlier& outlier : found.outliers()) gpus.push_back(outlier.gpu());
  return gpus;
}

class OutliersTest : public testing::Test {
 protected:
  void MeasureAll() {
    for (int node = 0; node < 4; ++node) {
      runs_.push_back(fleet_.Measure(0, node));
      nodes_.insert(FleetHistory::NodeName(node));
    }
  }

  FleetHistory fleet_{{.nodes = 4}};
  std::vector<SummarisedRun> runs_;
  std::set<std::string> nodes_;
};

TEST_F(OutliersTest, SlowGpusAreRankedWithWhatElseIsOdd) {
  fleet_.slowdown = [](const FleetHistory::Where& where) {
    return where.gpu == 5 && where.node % 2 == 1 && where.benchmark->name().starts_with("gemm/")
               ? 0.1 * where.node
               : 0;
  };
  MeasureAll();
  for (SummarisedRun& run : runs_) {
    for (v1::Gpu& gpu : *run.summary.mutable_gpus())
      gpu.set_power_limit_watts(gpu.uuid() == "GPU-3-5" ? 500 : 700);
  }
  const v1::FindOutliersResponse found = FindOutliersIn(runs_, nodes_);
  ASSERT_THAT(NamedGpus(found), ElementsAre("GPU-3-5", "GPU-1-5"));
  EXPECT_NEAR(found.outliers(0).slowdown(), 0.3, 0.04);
  EXPECT_EQ(found.outliers(0).peers(), 31);
  EXPECT_THAT(found.outliers(0).other_benchmarks(), SizeIs(2));
  EXPECT_THAT(found.outliers(0).oddities(), ElementsAre("power limit 500 W (peers 700 W)"));
  EXPECT_THAT(found.outliers(1).oddities(), IsEmpty());
  // Peers come from the whole fleet, whichever nodes are asked about.
  EXPECT_THAT(NamedGpus(FindOutliersIn(runs_, {"gpu-0001"})), ElementsAre("GPU-1-5"));
}

TEST_F(OutliersTest, HalfOfTheFleetDoesNotVouchForItself) {
  fleet_.slowdown = [](const FleetHistory::Where& where) {
    return where.node < 2 && where.benchmark->name() == "memory/copy" ? 0.2 : 0;
  };
  EXPECT_THAT(fleet_.Outliers().outliers(), SizeIs(16));
}

TEST_F(OutliersTest, AnotherStackIsNoPeer) {
  fleet_.stack = [](int, int node, v1::Stack& stack) {
    (*stack.mutable_versions())["cublas"] = node == 0 ? "13" : "12";
  };
  fleet_.slowdown = [](const FleetHistory::Where& where) { return where.node == 0 ? 0.2 : 0; };
  EXPECT_THAT(fleet_.Outliers().outliers(), IsEmpty());
}

TEST_F(OutliersTest, FailureIsNamedUnlessMostPeersShareIt) {
  MeasureAll();
  runs_[2].summary.mutable_results(0)->set_failure("wrong: element 7 is 1, not 2");
  v1::FindOutliersResponse found = FindOutliersIn(runs_, nodes_);
  ASSERT_THAT(NamedGpus(found), ElementsAre("GPU-2-0"));
  EXPECT_THAT(found.outliers(0).failure(), HasSubstr("element 7"));

  for (SummarisedRun& run : runs_) {
    for (auto& result : *run.summary.mutable_results())
      result.set_failure(result.benchmark() == 0 ? "hung" : "");
  }
  found = FindOutliersIn(runs_, nodes_);
  EXPECT_THAT(found.outliers(), IsEmpty());
  EXPECT_FALSE(found.nodes(0).judged());
  EXPECT_THAT(found.gaps(0).reason(), HasSubstr("fails on most"));
}

TEST_F(OutliersTest, NodeThatLacksAGpuAndSlowLinksAreNamed) {
  MeasureAll();
  runs_[1].summary.mutable_gpus()->RemoveLast();
  const auto links =
      FromText<v1::Run>("links {slow_links {nodes: ['gpu-0002', 'gpu-0003'] slowdown: 0.5}}");
  const v1::FindOutliersResponse found = FindOutliersIn(runs_, nodes_, links);
  ASSERT_THAT(found.outliers(), SizeIs(2));
  EXPECT_EQ(found.outliers(0).failure(), "it has 7 GPUs, and its peers have 8");
  EXPECT_EQ(found.outliers(1).kind(), v1::Outlier::KIND_LINK);
  EXPECT_THAT(found.outliers(1).partners(), ElementsAre("gpu-0003"));
}

TEST(OutlierAccuracyTest, SlowTenthIsNamedAndAHealthyFleetIsNot) {
  OutlierAccuracy total;
  for (const uint64_t seed : {0, 1, 2, 3}) {
    const OutlierAccuracy one =
        TryOutliers({.nodes = 200, .seed = seed}, SlowTenth::kSlowerThanThemselves);
    total.slow += one.slow;
    total.named += one.named;
    total.false_names += one.false_names;
  }
  EXPECT_EQ(total.slow, 640);
  EXPECT_GE(total.named, 0.99 * total.slow);
  EXPECT_EQ(total.false_names, 0);
}

}  // namespace
}  // namespace gpugate
