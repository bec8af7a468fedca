#include "absl/strings/str_cat.h"
#include "gpugate/v1/reports.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

TEST(BaselineTest, PinnedBaselineStaysAndVerdictsKeepTheirEvidenceAndPolicy) {
  TestFleet fleet;
  const ReplayMachine machine("gpus: 'GPU-a' driver: '570.1'");
  const auto agent = fleet.StartAgent("n", machine.environment());
  ASSERT_EQ(fleet.Cli({"run", "--wait"}).status, 0);
  ExpectRefusal(fleet.Cli({"baseline", "pin", "gold"}), "no baseline \"gold\"");
  ASSERT_EQ(fleet.Cli({"baseline", "accept", "--name", "gold"}).status, 0);
  ASSERT_EQ(fleet.Cli({"baseline", "pin", "gold"}).status, 0);

  machine.Become("gpus: 'GPU-a' driver: '580.2' events { benchmark: 'fma' slowdown: 0.2 }");
  ASSERT_EQ(fleet.Cli({"run", "--wait"}).status, 0);
  ExpectRefusal(fleet.Cli({"baseline", "accept", "--name", "gold"}), "pinned");
  EXPECT_THAT(fleet.Cli({"baseline", "list"}).out,
              testing::ContainsRegex("gold +quick +1 .* pinned +driver 570.1 +n"));
  EXPECT_THAT(
      fleet.Cli({"history", "fma/fp32"}).out,
      testing::ContainsRegex(
          R"(1 .*6[45]\.[0-9]+ TFLOP/s +\|-*o-* +\|.*2 .*\| +-*o-*\| +<- driver 570.1 -> 580.2)"));
  ExpectRefusal(fleet.Cli({"history", "fmma"}), "no stored result matches");

  const Finished gate = fleet.Cli({"gate", "--baseline", "baseline=gold", "--candidate",
                                   "driver=580.*", "--tolerance", "10%", "--format", "json"});
  ASSERT_EQ(fleet.Cli({"baseline", "unpin", "gold"}).status, 0);
  ASSERT_EQ(fleet.Cli({"baseline", "accept", "--name", "gold"}).status, 0);
  fleet.KillCoordinator();
  fleet.StartCoordinator();
  const Finished stored = fleet.Cli({"verdict", "1", "--format", "json"});
  EXPECT_EQ(stored.status, 1);
  EXPECT_EQ(stored.out, gate.out);
  const auto verdict = FromJson<v1::Verdict>(stored.out);
  EXPECT_THAT(verdict.baseline_runs(), ElementsAre(1));
  EXPECT_THAT(verdict.comparisons(0).candidate_values(), SizeIs(8));
  EXPECT_EQ(verdict.policy().default_tolerance(), 0.1);
}

TEST(ImportTest, IsAllOrNothingAndAddsNothingTwice) {
  const TestFleet fleet;
  const std::string unchanged = GPUGATE_TEST_DATA "/trials/h100-b/unchanged.csv";
  const std::string slowed = GPUGATE_TEST_DATA "/trials/h100-b/tf32-off.csv";
  const std::string bad = fleet.folder() / "bad.csv";
  WriteFile(bad, "node,benchmark,unit,value\nn,a,s,-1\n");
  ExpectRefusal(fleet.Cli({"import", unchanged, bad}), "bad.csv:2");
  WriteFile(bad, "node,benchmark,unit,value\nn 1,a,s,1\n");
  ExpectRefusal(fleet.Cli({"import", unchanged, bad}), "node name");
  EXPECT_EQ(fleet.Cli({"runs"}).out, "No runs.\n");

  EXPECT_THAT(fleet.Cli({"import", unchanged}).out, testing::ContainsRegex("1 +64 +imported"));
  EXPECT_THAT(fleet.Cli({"import", slowed, unchanged}).out,
              testing::ContainsRegex("2 +12 +imported.*1 +64 +already there"));
  const Finished gate = fleet.Cli(
      {"gate", "--baseline", "run=1", "--candidate", "run=2", "--wait", "--format", "json"});
  EXPECT_THAT(Regressed(FromJson<v1::Verdict>(gate.out)), ElementsAre("gemm/tf32/4096"));
}

TEST(AgainstTest, AlternatesTwoStacksSoThatDriftCancels) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  WriteFile(folder.path() / "stacks.yaml", "stacks: [{name: new, settings: {NCCL_ALGO: Ring}}]");
  // The host is 20% slower in the second half, whichever stack is running.
  const ReplayMachine machine(
      "gpus: 'GPU-a' events { benchmark: 'launch' slowdown: 0.2 attempts: [9, 10, 11, 12, 13, 14, "
      "15, 16] }");
  const Finished check = RunProgram(
      {"gpugate", "check", "launch", "--state-dir", folder.path() / "state", "--config",
       folder.path() / "stacks.yaml", "--against", "new", "--trials", "8", "--format", "json"},
      machine.environment());
  EXPECT_EQ(check.status, 0) << check.err;
  const auto report = FromJson<v1::CheckReport>(check.out);
  std::string order;
  for (const v1::Trial& trial : report.trials()) order += trial.stack().name().front();
  EXPECT_EQ(order, "dnnddnnddnnddnnd");
  EXPECT_EQ(report.verdict().stack_changes(0).name(), "NCCL_ALGO");
  for (const v1::Comparison& comparison : report.verdict().comparisons())
    EXPECT_NEAR(comparison.slowdown(), 0, 0.08);
}

}  // namespace
}  // namespace gpugate
