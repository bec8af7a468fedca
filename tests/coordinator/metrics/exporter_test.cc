#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/model/collective_names.h"
#include "gpugate/v1/rollout.pb.h"
#include "prometheus/text_serializer.h"
#include "tests/support/recording.h"
#include "tests/support/stored_fleet.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using testing::DoubleEq;
using testing::Key;
using testing::Pair;
using Series = std::map<std::string, double>;

// Those whose name and labels start with `prefix`, which is cut off.
Series Scrape(const Exporter& exporter, std::string_view prefix = "") {
  const std::string page = prometheus::TextSerializer().Serialize(exporter.Collect());
  Series series;
  for (std::string_view line : absl::StrSplit(page, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#') || !absl::ConsumePrefix(&line, prefix)) continue;
    const size_t space = line.rfind(' ');
    EXPECT_TRUE(
        series.emplace(line.substr(0, space), std::stod(std::string(line.substr(space)))).second)
        << "twice: " << line;
  }
  return series;
}

auto Only(std::string_view labels, double value) {
  return ElementsAre(
      Pair(HasSubstr(std::string(labels)), DoubleNear(value, 1e-9 * std::abs(value))));
}

// One GPU's memory/copy, which is a headline, and memory/read, which is not.
v1::Trial Memory(const std::string& uuid, double copy, double read = 100,
                 const std::string& driver = "570") {
  auto trial = FromText<v1::Trial>(
      absl::StrFormat("stack { name: 'default' versions { key: 'driver' value: '%s' } } "
                      "gpus { uuid: '%s' model: 'H100' pci_bus_id: 'slot' }",
                      driver, uuid));
  for (const auto& [name, value] : {std::pair{"copy", copy}, {"read", read}}) {
    *trial.add_measurements() = FromText<v1::Measurement>(absl::StrFormat(
        "benchmark { name: 'memory/%s' unit: 'B/s' better: BETTER_HIGHER bound: BOUND_GPU "
        "tolerance: 0.03 } gpus: '%s' status: STATUS_OK samples: [1, %f, 1e9]",
        name, uuid, value));
  }
  return trial;
}

class ExporterTest : public testing::Test {
 protected:
  void Attach(const std::string& node, const v1::Trial& like) const {
    v1::Inventory inventory;
    *inventory.mutable_gpus() = like.gpus();
    *inventory.mutable_default_stack() = like.stack();
    fleet_.Attach(node, inventory);
  }
  int Run(const std::string& node, const std::vector<v1::Trial>& trials,
          const std::string& suite = "quick") const {
    Attach(node, trials.back());
    const int run = fleet_.CreateRun({node}, static_cast<int>(trials.size()), suite);
    int number = 0;
    for (const v1::Trial& trial : trials) fleet_.Report(run, node, ++number, trial);
    exporter_->MarkStale(node);
    return run;
  }
  void Judge(int run, const std::string& schedule, std::string_view text) const {
    auto verdict = FromText<v1::Verdict>(text);
    verdict.add_candidate_runs(run);
    ASSERT_OK(fleet_.store->AddVerdict({}, verdict, {"a"}, {.is_schedule = true},
                                       {.schedule = schedule, .suite = "quick"}));
    exporter_->MarkStale("a");
  }
  Series Get(std::string_view name) const {
    return Scrape(*exporter_, absl::StrCat("gpugate_", name));
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  StoredFleet fleet_{folder_.path()};
  std::unique_ptr<Exporter> exporter_ = fleet_.NewExporter();
};

TEST_F(ExporterTest, UpgradeMovesTheLinesAndChangesOnlyInfoLabels) {
  fleet_.Accept(Run("a", {Memory("GPU-a", 100), Memory("GPU-a", 10), Memory("GPU-a", 120)}));
  EXPECT_THAT(Get("upgrade_"), IsEmpty());
  Run("a", {Memory("GPU-a", 5, 5, "580"), Memory("GPU-a", 80, 50, "580")});

  const std::string line = R"({node="a",stack="default",benchmark="memory/copy",UUID="GPU-a"})";
  EXPECT_THAT(Get("result_bytes_per_second"), Only(line, 80));
  EXPECT_THAT(Get("baseline_bytes_per_second"), Only(line, 100));
  EXPECT_THAT(Get("slowdown_ratio"), Only(line, 0.25));
  EXPECT_THAT(Get("worst_slowdown_ratio"), Only(R"(UUID="GPU-a")", 1));
  EXPECT_THAT(Get("baseline_info"), Only(R"(driver="570")", 1));
  EXPECT_THAT(Get("stack_info"), Only(R"(driver="580")", 1));
  for (const auto& [series, value] : Get(""))
    EXPECT_TRUE(!absl::StrContains(series, "driver=") || absl::StrContains(series, "_info{"))
        << series;
}

TEST_F(ExporterTest, FewUpgradedNodesShowApartFromTheirModel) {
  for (const std::string node : {"a", "b", "c"}) fleet_.Accept(Run(node, {Memory(node, 100)}));
  Run("a", {Memory("a", 100, 50, "580")});
  const std::string read = R"({model="H100",stack="default",benchmark="memory/read"})";
  const Series all = Get("");
  EXPECT_EQ(all.at("model_result_bytes_per_second" + read), 100);
  EXPECT_EQ(all.at("model_slowdown_ratio" + read), 0);
  EXPECT_EQ(all.at("upgrade_baseline_bytes_per_second" + read), 100);
  EXPECT_EQ(all.at("upgrade_result_bytes_per_second" + read), 50);
  EXPECT_EQ(all.at("upgrade_slowdown_ratio" + read), 1);
  EXPECT_EQ(all.at("upgrade_places" + read), 1);
}

TEST_F(ExporterTest, AnotherRevisionOrGpuHasNoSlowdown) {
  fleet_.Accept(Run("a", {Memory("GPU-a", 100)}));
  v1::Trial revised = Memory("GPU-a", 50);
  revised.mutable_measurements(0)->mutable_benchmark()->set_revision(2);
  for (const v1::Trial& trial : {revised, Memory("GPU-b", 50)}) {
    Run("a", {trial});
    EXPECT_THAT(Get("result_"), Only("memory/copy", 50));
    EXPECT_THAT(Get("slowdown_ratio"), IsEmpty());
  }
}

TEST_F(ExporterTest, ARevisionThatTakesTheSameSamplesHasASlowdown) {
  const auto launch = [](double value, int revision) {
    v1::Trial trial = Memory("GPU-a", value);
    trial.mutable_measurements(0)->mutable_benchmark()->set_name("launch/async");
    trial.mutable_measurements(0)->mutable_benchmark()->set_revision(revision);
    return trial;
  };
  fleet_.Accept(Run("a", {launch(100, 2)}));
  Run("a", {launch(50, 3)});
  EXPECT_THAT(Get("slowdown_ratio"), Only("launch/async", 1));
}

TEST_F(ExporterTest, GpuHasAtMostTwentySeriesUnlessEverythingIsAskedFor) {
  v1::Trial trial = LoadRecording("h100-b/unchanged").front();
  trial.mutable_stack()->set_name("default");
  fleet_.Accept(Run("a", {trial}));
  trial.mutable_stack()->set_name("other");
  Run("a", {trial});
  const auto per_gpu = [](const Series& all) {
    return std::ranges::count_if(
        all, [](const auto& one) { return absl::StrContains(one.first, "UUID="); });
  };
  EXPECT_THAT(per_gpu(Get("")), AllOf(testing::Gt(10), testing::Le(20)));
  EXPECT_THAT(Get("model_slowdown_ratio"), SizeIs(2 * trial.measurements_size()));
  EXPECT_THAT(Scrape(*fleet_.NewExporter(/*everything=*/true), "gpugate_slowdown_ratio"),
              SizeIs(2 * trial.measurements_size()));
}

TEST_F(ExporterTest, BeyondTwentyThousandGpusEachKeepsOnlyItsWorstSlowdown) {
  fleet_.Accept(Run("a", {Memory("GPU-a", 100)}));
  v1::Inventory inventory;
  for (int gpu = 0; gpu < 50; ++gpu) inventory.add_gpus();
  for (int node = 0; node < 399; ++node) fleet_.Attach(absl::StrCat(node), inventory);
  EXPECT_THAT(Get("result_"), SizeIs(1));
  fleet_.Attach("last", inventory);
  EXPECT_THAT(Get("result_"), IsEmpty());
  EXPECT_THAT(Get("worst_slowdown_ratio"), SizeIs(1));
  EXPECT_THAT(Get("model_result_"), SizeIs(2));
}

TEST_F(ExporterTest, GroupHasBusBandwidthBesideItsNodesOtherSuites) {
  Run("a", {Memory("GPU-a", 100)});
  auto trial = FromText<v1::Trial>(
      "stack { name: 'default' } node: 'a' number: 1 "
      "measurements { gpus: ['1', '2', '3', '4'] status: STATUS_OK samples: 0.5 } "
      "ranks { node: 'a' model: 'H100' } ranks { node: 'a' model: 'H100' } "
      "ranks { node: 'b' model: 'H100' } ranks { node: 'b' model: 'H100' }");
  *trial.mutable_measurements(0)->mutable_benchmark() = Describe({.bytes = 1024}).benchmark();
  trial.set_run(fleet_.CreateRun({"a"}, 1, "nccl"));
  ASSERT_OK(fleet_.store->AddGroupTrial(trial, {"a"}, std::nullopt));
  // 1,024 bytes in half a second, times 2 (n - 1) / n.
  EXPECT_THAT(
      Get("nccl_bus_bandwidth_bytes_per_second"),
      Only(R"(group="a,b",ranks="4",collective="all_reduce",size="1KiB",size_bytes="1024")", 3072));
  EXPECT_THAT(Get("model_nccl_bus"),
              Only(R"(model="H100",stack="default",ranks="4",nodes="2")", 3072));
  EXPECT_THAT(Get("result_"), Only("memory/copy", 100));
}

TEST_F(ExporterTest, WrongResultOfAnEarlierTrialCountsUntilTheNextRun) {
  v1::Trial wrong = Memory("GPU-a", 100);
  wrong.mutable_measurements(0)->set_status(v1::STATUS_WRONG);
  wrong.mutable_measurements(0)->clear_samples();
  Run("a", {wrong, Memory("GPU-a", 100)});
  EXPECT_THAT(Get("wrong_results"), Only("", 1));
  EXPECT_THAT(Get("failed_results"), Only("", 0));
  Run("a", {Memory("GPU-a", 100)});
  EXPECT_THAT(Get("wrong_results"), Only("", 0));
}

TEST_F(ExporterTest, RegressionLastsUntilALaterVerdictOnItsSuite) {
  Judge(Run("a", {Memory("GPU-a", 50)}), "on-change",
        "outcome: OUTCOME_FAIL "
        "comparisons { benchmark { name: 'x' } assessment: ASSESSMENT_REGRESSED slowdown: 0.06 } "
        "comparisons { benchmark { name: 'y' } assessment: ASSESSMENT_WAIVED slowdown: 0.5 }");
  Judge(Run("a", {Memory("GPU-a", 50)}, "nccl"), "weekly", "outcome: OUTCOME_INCONCLUSIVE");
  EXPECT_THAT(Get("node_regression_ratio"), Only(R"(benchmark="x")", 0.06));
  EXPECT_THAT(Get(R"(node_outcome{node="a",outcome="fail"})"), Only("", 1));
  Judge(Run("a", {Memory("GPU-a", 100)}), "nightly", "outcome: OUTCOME_PASS");
  EXPECT_THAT(Get("node_regression_ratio"), IsEmpty());
  EXPECT_THAT(Get(R"(node_outcome{node="a",outcome="inconclusive"})"), Only("", 1));
}

TEST_F(ExporterTest, GpuIsLostUnlessItsSlotIsRefilledOrTheDriverIsBroken) {
  fleet_.Accept(Run("a", {Memory("GPU-a", 100)}));
  fleet_.Attach("a", {});
  EXPECT_THAT(Get("gpu_lost"), Only(R"(UUID="GPU-a",pci_bus_id="slot")", 1));
  Attach("a", Memory("GPU-b", 100));
  EXPECT_THAT(Get("gpu_lost"), IsEmpty());
  fleet_.Attach("a", FromText<v1::Inventory>(R"(
      cuda_error: 'no driver'
      stacks { name: 'default' findings { severity: SEVERITY_ERROR id: 'x' subject: 'a"\nb' }
                               findings { severity: SEVERITY_ERROR id: 'x' subject: 'a"\nb' } }
      stacks { name: 'unused' findings { severity: SEVERITY_ERROR id: 'y' } })"));
  EXPECT_THAT(Get("gpu_lost"), IsEmpty());
  EXPECT_THAT(Get("node_cuda_broken"), Only("", 1));
  EXPECT_THAT(Get("doctor_finding"), Only(R"(finding="x",subject="a\"\nb",severity="error")", 1));
}

TEST_F(ExporterTest, TimesFollowRegistrationTrialsAndStackChanges) {
  Attach("a", Memory("GPU-a", 100));
  fleet_.now += absl::Hours(1);
  EXPECT_THAT(Get("node_unmeasured_seconds"), Only("", 3600));
  Run("a", {Memory("GPU-a", 100)});
  fleet_.now += absl::Minutes(1);
  EXPECT_THAT(Get("node_unmeasured_seconds"), Only("", 60));
  EXPECT_THAT(Get("node_stack_change"), IsEmpty());
  Attach("a", Memory("GPU-a", 100, 100, "580"));
  EXPECT_THAT(Get("node_stack_change"), ElementsAre(Pair(testing::_, DoubleEq(1'800'003'660))));
}

TEST_F(ExporterTest, RestartLosesNoSeriesAndARemovedNodeLeavesNone) {
  for (const std::string node : {"a", "gone"}) fleet_.Accept(Run(node, {Memory(node, 100)}));
  const Series before = Get("");
  ASSERT_THAT(before, Contains(Key(HasSubstr("gone"))));
  exporter_ = fleet_.NewExporter();
  EXPECT_EQ(Get(""), before);

  fleet_.registry->Detach("gone", *fleet_.link);
  ASSERT_OK(fleet_.registry->Remove("gone", fleet_.actor()));
  exporter_->MarkStale("gone");
  EXPECT_THAT(Get(""),
              AllOf(Not(Contains(Key(HasSubstr("gone")))), Contains(Key(HasSubstr("\"a\"")))));
}

TEST_F(ExporterTest, NodeThatARolloutDoubtsDoesNotShowItsSchedulesPass) {
  Judge(Run("a", {Memory("GPU-a", 100)}), "nightly", "outcome: OUTCOME_PASS");
  v1::SaveRolloutRequest request;
  request.mutable_rollout()->add_held_nodes("a");
  const auto expect = [&](const std::string& rollout, const std::string& node,
                          const std::string& outcome, const std::string& cause) {
    request.mutable_rollout()->set_progress(
        FromText<v1::Rollout>(
            absl::StrCat(rollout, " nodes { name: 'a' service: SERVICE_OUT ", node, "}"))
            .SerializeAsString());
    *request.mutable_rollout() = fleet_.store->SaveRollout(request, fleet_.actor()).value();
    EXPECT_THAT(Get("node_outcome"), Contains(Pair(HasSubstr(outcome), 1))) << rollout << node;
    EXPECT_THAT(Get("rollout_held_node"), Only(cause, 1)) << rollout << node;
  };
  expect("state: ROLLOUT_STATE_RUNNING", "", "pass", "upgrading");
  expect("state: ROLLOUT_STATE_RUNNING", "unproven: true", "inconclusive", "upgrading");
  expect("state: ROLLOUT_STATE_STOPPED", "unproven: true", "inconclusive", "stopped");
  expect("state: ROLLOUT_STATE_STOPPED outcome: OUTCOME_FAIL", "unproven: true", "fail", "failed");
  expect("state: ROLLOUT_STATE_DONE", "state: ROLLOUT_NODE_STATE_SET_ASIDE", "fail", "failed");

  for (int later = 0; later < 7; ++later) ASSERT_OK(fleet_.store->SaveRollout({}, fleet_.actor()));
  EXPECT_THAT(Get("rollout_held_node"), Only("rollout=\"1\"", 1));
  EXPECT_THAT(Get("rollout_rolling_back"), SizeIs(6));
}

}  // namespace
}  // namespace gpugate
