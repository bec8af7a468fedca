#include <csignal>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/rpc/client.h"
#include "gpugate/v1/coordinator_service.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

v1::Verdict VerdictOf(const Finished& finished) { return FromJson<v1::Verdict>(finished.out); }

struct Upgrade {
  std::string recording;
  std::set<std::string> must_regress;
};

// Three agents with two GPUs each; two nodes replay the H100 and one the H200.
class UpgradeTest : public testing::TestWithParam<Upgrade> {
 protected:
  static std::string Script(int node, const std::string& recording, const std::string& driver) {
    return absl::StrFormat(
        "recording: '%s/%s' first_trial: %d driver: '%s' gpus: ['GPU-%d-0', 'GPU-%d-1']",
        node == 0 ? "h200-a" : "h100-b", recording, 16 * node, driver, node, node);
  }
};

TEST_P(UpgradeTest, GetsTheVerdictThatItDeserves) {
  const TestFleet fleet;
  std::vector<ReplayMachine> machines;
  std::vector<std::unique_ptr<ChildProcess>> agents;
  for (int node = 0; node < 3; ++node) {
    machines.emplace_back(Script(node, "unchanged", "570.1"));
    agents.push_back(fleet.StartAgent(absl::StrCat("node-", node), machines.back().environment()));
  }
  ASSERT_EQ(fleet.Cli({"run", "--wait"}).status, 0);
  for (int node = 0; node < 3; ++node) {
    machines[node].Become(Script(node, GetParam().recording, "580.2"));
  }
  ASSERT_EQ(fleet.Cli({"run"}).status, 0);

  const Finished gate = fleet.Cli({"gate", "--baseline", "driver=570.*", "--candidate",
                                   "driver=580.*", "--wait", "--format", "json"});
  const v1::Verdict verdict = VerdictOf(gate);
  const bool slowed = !GetParam().must_regress.empty();
  EXPECT_EQ(gate.status, slowed ? 1 : 0) << gate;
  EXPECT_THAT(Regressed(verdict), testing::IsSupersetOf(GetParam().must_regress));
  EXPECT_THAT(Regressed(verdict), Not(Contains("memory/triad")));
  EXPECT_EQ(verdict.gpus(), 6);
  ASSERT_THAT(verdict.stack_changes(), SizeIs(1));
  EXPECT_EQ(verdict.stack_changes(0).candidate(), "580.2");
  EXPECT_THAT(fleet.Metrics(), HasSubstr(absl::StrFormat("gpugate_gate_outcome{outcome=\"%s\"} 1",
                                                         slowed ? "fail" : "pass")));
}

INSTANTIATE_TEST_SUITE_P(Recorded, UpgradeTest,
                         testing::Values(Upgrade{"unchanged", {}},
                                         Upgrade{"tf32-off", {"gemm/tf32/4096"}},
                                         Upgrade{"one-connection", {"streams/4"}},
                                         Upgrade{"launch-blocking", {"streams/4", "launch/async"}},
                                         Upgrade{"eager-loading", {"startup/cublas"}}));

class FleetTest : public testing::Test {
 protected:
  v1::Results Results() const {
    return FromJson<v1::Results>(fleet_.Cli({"results", "--format", "json"}).out);
  }
  Finished GateTheTwoRuns() const {
    return fleet_.Cli({"gate", "--baseline", "run=1", "--candidate", "run=2", "--format", "json"});
  }

  TestFleet fleet_;
  ReplayMachine machine_{"gpus: ['GPU-a', 'GPU-b'] driver: '570.1'"};
  std::unique_ptr<ChildProcess> agent_ =
      fleet_.StartAgent("n1", machine_.environment(), {"--label", "rack=r1"});
};

TEST_F(FleetTest, NodesRunsResultsAndMetricsShowTheWork) {
  EXPECT_THAT(fleet_.Cli({"nodes"}).out, AllOf(HasSubstr("2 x NVIDIA H100 80GB HBM3"),
                                               HasSubstr("570.1"), HasSubstr("rack=r1")));
  const Finished run = fleet_.Cli({"run", "--nodes", "rack=r1", "--trials", "2", "--wait"});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("run 1: 2 of 2 trials"));
  EXPECT_THAT(run.out, testing::ContainsRegex("memory/copy +3.0[0-9]+ TB/s"));
  EXPECT_THAT(fleet_.Cli({"runs"}).out, testing::ContainsRegex("done +quick +default +1 +2/2"));
  EXPECT_THAT(
      fleet_.Cli({"results", "--format", "csv"}).out,
      HasSubstr(
          "n1,GPU-b,NVIDIA H100 80GB HBM3,1,2,default,memory/copy,1,,B/s,higher,gpu,3%,ok,,3"));

  const std::string series =
      R"(gpugate_result_bytes_per_second{node="n1",stack="default",benchmark="memory/copy",UUID="GPU-a"} 3)";
  EXPECT_THAT(fleet_.Metrics(),
              AllOf(HasSubstr(series), HasSubstr("gpugate_node_up{node=\"n1\"} 1")));
  fleet_.KillCoordinator();
  fleet_.StartCoordinator();
  EXPECT_THAT(fleet_.Metrics(), HasSubstr(series));
}

TEST_F(FleetTest, CrashIsAFailedResultAndTheAgentCarriesOn) {
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  machine_.Become(
      "gpus: ['GPU-a', 'GPU-b'] events { action: CRASH gpu: 'GPU-b' benchmark: 'fma' attempts: 9 "
      "}");
  const Finished run = fleet_.Cli({"run", "--wait"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, testing::ContainsRegex("crashed +fma/fp32 +n1 GPU-b"));
  EXPECT_THAT(Summarise(VerdictOf(GateTheTwoRuns()).failures()),
              ElementsAre("crash n1 GPU-b fma/fp32"));
  EXPECT_EQ(fleet_.Cli({"run", "--trials", "1", "--wait"}).status, 0);
}

TEST_F(FleetTest, NodeThatLostItsGpusFailsTheGate) {
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  machine_.Become("");
  EXPECT_THAT(fleet_.Cli({"run", "--wait"}).out, HasSubstr("No GPU was measured"));
  const Finished gate = GateTheTwoRuns();
  EXPECT_EQ(gate.status, 1);
  EXPECT_THAT(Summarise(VerdictOf(gate).failures()),
              ElementsAre("lost_gpu n1 GPU-a", "lost_gpu n1 GPU-b"));
}

TEST_F(FleetTest, GateWithNoGpuEvidenceIsInconclusive) {
  machine_.Become("");
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  const Finished gate = GateTheTwoRuns();
  EXPECT_EQ(gate.status, 3);
  EXPECT_THAT(Summarise(VerdictOf(gate).missing_evidence()), ElementsAre("no_gpu"));
}

TEST_F(FleetTest, UpgradeThatNeverTookEffectIsNoPass) {
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  ASSERT_EQ(fleet_.Cli({"baseline", "accept"}).status, 0);
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  const Finished gate = fleet_.Cli({"gate", "--candidate", "driver=580.*"});
  EXPECT_EQ(gate.status, 3);
  EXPECT_THAT(gate.out, HasSubstr("no trial matches the candidate"));
}

TEST_F(FleetTest, FaultStandsUntilItIsDismissedAndADeadNodeIsNoPass) {
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  ASSERT_EQ(fleet_.Cli({"baseline", "accept"}).status, 0);
  machine_.Become(
      "gpus: ['GPU-a', 'GPU-b'] driver: '580.1' events { action: CRASH gpu: 'GPU-b' benchmark: "
      "'fma' attempts: 9 }");
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 1);
  ASSERT_EQ(fleet_.Cli({"run", "--wait"}).status, 0);
  const std::vector<std::string> gate = {"gate", "--candidate", "driver=580.*", "--wait"};
  EXPECT_THAT(fleet_.Cli(gate).out, testing::ContainsRegex("crash +fma/fp32 +n1 GPU-b +run 2 "));
  ExpectRefusal(fleet_.Cli({"dismiss", "2"}), "--reason");
  ExpectRefusal(fleet_.Cli({"dismiss", "9", "--reason", "x"}), "there is no run 9");
  EXPECT_EQ(fleet_.Cli({"dismiss", "2", "--reason", "killed by hand"}).out,
            "The faults of run 2 are set aside on 1 node.\n");
  EXPECT_EQ(fleet_.Cli(gate).status, 0);

  agent_.reset();
  ASSERT_TRUE(Eventually([&] { return !fleet_.IsOnline("n1"); }));
  EXPECT_EQ(fleet_.Cli(gate).status, 3);
}

TEST_F(FleetTest, KilledAgentTakesItsRunnerAlongAndFinishesTheRunWhenBack) {
  machine_.Become("gpus: 'GPU-a' events { action: HANG benchmark: 'fma' attempts: 3 }");
  const auto run = fleet_.StartCli({"run", "--trials", "4", "--wait"});
  const int runner = machine_.AwaitHungRunner();
  agent_.reset();
  EXPECT_TRUE(Eventually([&] { return ProcessIsGone(runner); }));
  EXPECT_TRUE(Eventually([&] { return !fleet_.IsOnline("n1"); }));

  agent_ = fleet_.StartAgent("n1", machine_.environment());
  EXPECT_EQ(Finish(*run).status, 0);
  EXPECT_THAT(Results().trials(), SizeIs(4));
}

TEST_F(FleetTest, TrialsMadeWhileTheCoordinatorIsDownArriveOnce) {
  machine_.Become("gpus: 'GPU-a' events { action: HANG benchmark: 'fma' attempts: 2 }");
  const auto run = fleet_.StartCli({"run", "--trials", "4", "--wait"});
  const int runner = machine_.AwaitHungRunner();
  fleet_.KillCoordinator();
  kill(runner, SIGKILL);
  const std::filesystem::path spool = fleet_.folder() / "n1/spool";
  ASSERT_TRUE(Eventually(
      [&] { return std::ranges::distance(std::filesystem::directory_iterator(spool)) >= 3; }));

  fleet_.StartCoordinator();
  EXPECT_EQ(Finish(*run).status, 1);  // For the runner that was killed.
  EXPECT_THAT(Results().trials(), SizeIs(4));
  EXPECT_TRUE(Eventually([&] { return std::filesystem::is_empty(spool); }));
}

TEST_F(FleetTest, CancelFreesTheGpusAndKeepsFinishedTrials) {
  machine_.Become("gpus: 'GPU-a' events { action: HANG benchmark: 'fma' attempts: 2 }");
  ASSERT_EQ(fleet_.Cli({"run"}).status, 0);
  const int runner = machine_.AwaitHungRunner();
  EXPECT_EQ(fleet_.Cli({"cancel", "1"}).out, "Run 1 is cancelled.\n");
  EXPECT_TRUE(Eventually([&] { return ProcessIsGone(runner); }));
  EXPECT_THAT(Results().trials(), SizeIs(1));
  EXPECT_EQ(fleet_.Cli({"run", "--trials", "1", "--wait"}).status, 0);
}

TEST_F(FleetTest, AgentStopsCleanlyInMidTrial) {
  machine_.Become("gpus: 'GPU-a' events { action: HANG benchmark: 'fma' }");
  ASSERT_EQ(fleet_.Cli({"run"}).status, 0);
  const int runner = machine_.AwaitHungRunner();
  agent_->Signal(SIGTERM);
  EXPECT_EQ(Finish(*agent_).status, 0);
  EXPECT_TRUE(ProcessIsGone(runner));
}

TEST_F(FleetTest, MistakesGetOneLine) {
  ExpectRefusal(fleet_.Cli({"results"}), "there are no runs yet");
  ExpectRefusal(fleet_.Cli({"results", "7"}), "there is no run 7");
  ExpectRefusal(fleet_.Cli({"run", "--nodes", "n2"}), "there is no node \"n2\"");
  ExpectRefusal(fleet_.Cli({"run", "--nodes", "rack=r2"}), "no node matches");
  ExpectRefusal(fleet_.Cli({"gate", "--candidate", "drvier=1"}), "KEY is one of driver");
  ExpectRefusal(fleet_.Cli({"gate", "--candidate", "run=9"}), "there is no run 9");
  ExpectRefusal(RunProgram({"gpugate-coordinator", "--listen", fleet_.address(), "--metrics-listen",
                            "127.0.0.1:0", "--state-dir", fleet_.folder() / "second"}),
                "it is in use");

  const Finished refused = fleet_.Cli({"run", "gem", "--wait"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("incomplete on n1: no benchmark matches \"gem\""));

  fleet_.KillCoordinator();
  ExpectRefusal(fleet_.Cli({"nodes"}), "cannot reach the coordinator at " + fleet_.address());
}

TEST(ClientTest, CoordinatorThatIsSlowToAnswerIsNotCalledAbsent) {
  const TestFleet fleet;
  const auto client = Client::Connect({.address = fleet.address()}, absl::Seconds(2)).value();
  ASSERT_TRUE(Eventually([&] { return client->ListNodes("").ok(); }));
  fleet.SignalCoordinator(SIGSTOP);
  const absl::Status status = client->ListNodes("").status();
  EXPECT_TRUE(absl::IsUnavailable(status)) << "rollouts and waits try again after this code";
  EXPECT_THAT(status.message(), HasSubstr("did not answer within 2s; it is overloaded or frozen"));
}

}  // namespace
}  // namespace gpugate
