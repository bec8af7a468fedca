#include "absl/strings/match.h"
#include "gpugate/v1/reports.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/tree.h"

namespace gpugate {
namespace {

TEST(DoctorCommandTest, SaysWhatAnotherDriverWouldBreak) {
  Tree tree;
  tree.Driver("580.65.06", /*open=*/false).Gpu("Tesla V100-SXM2-16GB", "0x1db1");
  const auto doctor = [&](const std::string& driver, const std::string& flag) {
    return RunProgram({"gpugate", "doctor", "--root", tree.path(), "--driver", driver, flag});
  };
  const Finished safe = doctor("580.95.05", "--env=CUDA_HOME=/nowhere");
  EXPECT_EQ(safe.status, 0);
  EXPECT_THAT(safe.out, StartsWith("Stack default with driver 580.95.05: nothing found that it "
                                   "would break.\nIt has 1 error already"));
  const Finished dropped = doctor("590", "--format=json");
  EXPECT_EQ(dropped.status, 1);
  const auto report = FromJson<v1::DoctorReport>(dropped.out);
  EXPECT_EQ(report.driver(), "590");
  ASSERT_THAT(report.findings(), SizeIs(1));
  EXPECT_EQ(report.findings(0).id(), "driver-dropped-gpu");
  for (const char* mistake : {"", "12.8", "latest", "580.95.05; reboot"}) {
    ExpectRefusal(doctor(mistake, "--format=json"), "is not a driver's version");
  }
  ExpectRefusal(RunProgram({"gpugate", "doctor", "--driver=580", "--deep"}), "choose one");
}

TEST(DoctorCommandTest, ExitsWithOneOnlyForErrors) {
  Tree tree;
  tree.Driver("550.90.07").Toolkit("/opt/cuda", "12.6").Toolkit("/opt/cuda-13", "13.0");
  const auto doctor = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"gpugate", "doctor", "--root", tree.path()});
    // With --root, the caller's own environment must play no part.
    return RunProgram(flags, {{"CUDA_HOME", "/nowhere"}});
  };
  const Finished warned = doctor({"--env", "CUDA_HOME=/opt/cuda"});
  EXPECT_EQ(warned.status, 0);
  EXPECT_THAT(warned.out,
              AllOf(StartsWith("warning [ptx-too-new]"), HasSubstr("says why: cuda-13\n")));
  const Finished failed = doctor({"--stack", "cuda-13", "--format", "json"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(FromJson<v1::DoctorReport>(failed.out).findings(0).id(), "toolkit-too-new");

  ExpectRefusal(doctor({"--stack", "cuda-14"}), "the stacks are: default, cuda, cuda-13");
  ExpectRefusal(doctor({"--env", "CUDA_HOME"}), "is not KEY=VALUE");
  ExpectRefusal(doctor({"--deep"}), "--root must not");
  ExpectRefusal(RunProgram({"gpugate", "inventory", "--root", tree.path() / "absent"}),
                "cannot read --root");
}

TEST(InventoryCommandTest, ShowsEachFactWithItsSource) {
  Tree tree;
  tree.Driver("550.90.07").Gpu("NVIDIA \x1b[2JH100", "0x2330").PyTorch("12.4");
  const Finished inventory = RunProgram({"gpugate", "inventory", "--root", tree.path()});
  EXPECT_EQ(inventory.status, 0);
  EXPECT_THAT(
      inventory.out,
      AllOf(testing::ContainsRegex("kernel module +550.90.07 +/proc/driver/nvidia/version"),
            testing::ContainsRegex("pip-venv +PyTorch +2.7.0 +12.4"), Not(HasSubstr("\x1b"))));
}

// The real runner, on a host benchmark, reports the settings that it was started with.
TEST(StackTest, ConfiguredStackReachesTheRunner) {
  Tree tree;
  tree.File("/agent.yaml", "stacks:\n- {name: ring, settings: {NCCL_ALGO: Ring}}\n");
  const Finished bench = RunProgram({"gpugate", "bench", "host/memory", "--config",
                                     tree.path() / "agent.yaml", "--stack", "ring"});
  EXPECT_THAT(bench.out, HasSubstr("NCCL_ALGO=Ring")) << bench;
  ExpectRefusal(RunProgram({"gpugate", "bench", "--stack", tree.path() / "absent"}),
                "is not a folder");
  ExpectRefusal(RunProgram({"gpugate", "bench", "--stack", tree.path()}),
                "no CUDA libraries of its own");
}

TEST(StackTest, CheckJudgesANewToolkitAgainstTheDefaultsBaseline) {
  Tree tree;
  tree.Toolkit("/cuda-new", "12.4");
  const ReplayMachine machine("gpus: 'GPU-a'");
  const auto check = [&](const std::string& stack) {
    return RunProgram({"gpugate", "check", "--state-dir", tree.path() / "state", "--stack", stack,
                       "--format", "json"},
                      machine.environment());
  };
  ExpectRefusal(check("cuda-new"), "there is no stack \"cuda-new\"");
  ASSERT_EQ(check("default").status, 0);
  machine.Become("gpus: 'GPU-a' recording: 'h100-b/tf32-off'");
  const Finished judged = check(tree.path() / "cuda-new");
  EXPECT_EQ(judged.status, 1);
  EXPECT_EQ(FromJson<v1::CheckReport>(judged.out).verdict().comparisons(0).subject().stack(),
            "folder-cuda-new");
}

TEST(StackTest, FleetShowsFindingsDifferencesAndHistory) {
  const TestFleet fleet;
  const ReplayMachine usual("gpus: 'GPU-a' driver: '570.1'");
  const ReplayMachine odd("gpus: 'GPU-c' driver: '570.1'");
  const auto a = fleet.StartAgent("a", usual.environment());
  const auto b = fleet.StartAgent("b", usual.environment());
  const auto c = fleet.StartAgent("c", odd.environment(), {"--inventory-interval", "100ms"});
  EXPECT_EQ(fleet.Cli({"nodes", "--diff"}).out, "The nodes do not differ.\n");

  odd.Become("gpus: 'GPU-c' driver: '580.2' cuda_error: 'CUDA cannot start: error 3'");
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(fleet.Cli({"nodes"}).out, "580.2"); }));
  EXPECT_THAT(fleet.Cli({"nodes"}).out, testing::ContainsRegex("error +cuda-cannot-start +c "));
  EXPECT_THAT(fleet.Cli({"nodes", "--diff"}).out,
              testing::ContainsRegex(R"(driver +570.1 \(2 nodes\) +580.2 +c)"));
  EXPECT_THAT(fleet.Cli({"nodes", "--history", "--nodes", "c"}).out,
              testing::ContainsRegex("driver +570.1 -> 580.2"));
  EXPECT_THAT(fleet.Cli({"run", "--stack", "absent", "--wait"}).err,
              HasSubstr("the stacks are: default"));
}

TEST(StackTest, OnlyANewDoctorErrorFailsTheGate) {
  const TemporaryFolder state = TemporaryFolder::Create().value();
  const ReplayMachine machine("gpus: 'GPU-a'");
  Environment environment = machine.environment();
  const auto check = [&](const char* flag) {
    return RunProgram({"gpugate", "check", "--state-dir", state.path(), flag}, environment);
  };
  ASSERT_EQ(check("--accept").status, 0);
  environment["CUDA_HOME"] = "/nowhere";
  const Finished broken = check("--trials=8");
  EXPECT_EQ(broken.status, 1);
  EXPECT_THAT(broken.out, testing::ContainsRegex("doctor error .*bad-cuda-home"));
  EXPECT_THAT(check("--accept").out, HasSubstr("CUDA_HOME names a folder that does not exist"));
  EXPECT_EQ(check("--trials=8").status, 0);
}

}  // namespace
}  // namespace gpugate
