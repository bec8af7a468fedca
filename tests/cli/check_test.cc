#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "gpugate/v1/catalogue.pb.h"
#include "gpugate/v1/reports.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

class CheckTest : public testing::Test {
 protected:
  std::unique_ptr<ChildProcess> Start(std::vector<std::string> flags = {},
                                      Environment settings = {}) const {
    flags.insert(flags.begin(), {"gpugate", "check", "--state-dir", state_.path()});
    settings.merge(machine_.environment());
    return StartProgram(flags, settings);
  }
  Finished Check(const std::vector<std::string>& flags = {},
                 const Environment& settings = {}) const {
    return Finish(*Start(flags, settings));
  }

  TemporaryFolder state_ = TemporaryFolder::Create().value();
  ReplayMachine machine_{"gpus: 'GPU-a'"};
};

TEST_F(CheckTest, RecordsThenPassesThenNamesTheRegressionAndItsCause) {
  const Finished first = Check();
  EXPECT_EQ(first.status, 0);
  EXPECT_THAT(first.out, HasSubstr("Recorded a baseline"));
  const Finished second = Check();
  EXPECT_EQ(second.status, 0);
  EXPECT_THAT(second.out, StartsWith("PASS"));

  machine_.Become("gpus: 'GPU-a' recording: 'h100-b/tf32-off'");
  const Finished third = Check({}, {{"NVIDIA_TF32_OVERRIDE", "0"}});
  EXPECT_EQ(third.status, 1);
  EXPECT_THAT(third.out, StartsWith("FAIL: gemm/tf32/4096 regressed\n"));
  // 406.6 TFLOP/s against the fp32 rate of 50.5.
  EXPECT_THAT(third.out, testing::ContainsRegex(R"(gemm/tf32/4096 +\+(69|70|71)[0-9]%)"));
  EXPECT_THAT(third.out, testing::ContainsRegex(R"(NVIDIA_TF32_OVERRIDE +\(none\) -> 0)"));
}

TEST_F(CheckTest, ABaselineTooNoisyToSettleAGateIsNamedWhileItCanStillBeRecordedAgain) {
  EXPECT_THAT(Check().err, testing::Not(HasSubstr("noisy")));
  machine_.Become(
      "gpus: 'GPU-a' events { benchmark: 'transfer/d2h' slowdown: 1 attempts: [9, 10, 11, 12] }");
  const Finished noisy = Check({"--accept"});
  EXPECT_EQ(noisy.status, 0);
  EXPECT_THAT(noisy.err, HasSubstr("the baseline is noisy on transfer/d2h/pinned, so"));
  EXPECT_THAT(noisy.err, testing::ContainsRegex(R"(--trials [3-5][0-9]\.)"));
}

TEST_F(CheckTest, SmallLossesAddUpAgainstTheAcceptedBaseline) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become("gpus: 'GPU-a' events { benchmark: 'memory/read' slowdown: 0.02 }");
  EXPECT_EQ(Check().status, 0);
  machine_.Become("gpus: 'GPU-a' events { benchmark: 'memory/read' slowdown: 0.04 }");
  EXPECT_EQ(Check().status, 1);
  EXPECT_EQ(Check({"--accept"}).status, 0);
  EXPECT_EQ(Check().status, 0);
}

TEST_F(CheckTest, FailedTrialsDoNotBecomeTheBaseline) {
  machine_.Become("gpus: 'GPU-a' events { action: MISCOMPUTE benchmark: 'fma' attempts: 1 }");
  const Finished first = Check();
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.out, HasSubstr("element 7 is 1, not 2 (1 of 8 trials)"));
  EXPECT_THAT(first.out, testing::StartsWith("FAIL: 1 failure (wrong result)"));
  EXPECT_THAT(first.out, testing::Not(HasSubstr("--dismiss REASON")));
  const Finished second = Check();
  EXPECT_EQ(second.status, 1) << "the fault stands";
  EXPECT_THAT(second.out, HasSubstr("--dismiss REASON"));
  EXPECT_THAT(Check({"--dismiss", "a cosmic ray"}).out, HasSubstr("Recorded a baseline"));
}

TEST_F(CheckTest, AcceptTakesWrongResultsOnlyWhenToldTo) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become("gpus: 'GPU-a' events { action: MISCOMPUTE benchmark: 'fma' attempts: [9, 17] }");
  const Finished refused = Check({"--accept"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.out, HasSubstr("--accept --with-failures"));
  EXPECT_THAT(Check({"--accept", "--with-failures"}).out, HasSubstr("Recorded a baseline"));
}

TEST_F(CheckTest, StackThatFailedDoesNotBecomeTheBaselineOfAnotherSuite) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become("gpus: 'GPU-a' driver: '580' events { benchmark: 'fma' slowdown: 0.2 }");
  ASSERT_EQ(Check().status, 1);
  const Finished full = Check({"--suite", "full", "--format", "junit"});
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.out, HasSubstr("<failure"));

  const std::string file = state_.path() / "mine.yaml";
  WriteFile(file, "name: mine\ninclude: memory\n");
  const Finished unaffected = Check({"--suite", file});
  EXPECT_EQ(unaffected.status, 3);
  EXPECT_THAT(unaffected.out, HasSubstr("only a person can make it the baseline"));
}

TEST_F(CheckTest, SaysThatNothingChangedAndPrintsItsVerdictAgain) {
  const auto stored = [&](std::vector<std::string> words) {
    words.insert(words.begin(), "gpugate");
    words.insert(words.end(), {"--state-dir", state_.path()});
    return RunProgram(words);
  };
  ExpectRefusal(stored({"verdict"}), "has stored nothing");
  machine_.Become("gpus: 'GPU-a' driver: '570'");
  ASSERT_EQ(Check().status, 0);
  const Finished second = Check();
  EXPECT_THAT(second.out,
              testing::ContainsRegex("^PASS.*\n.*all of the baseline.\nNothing changed.*judges run "
                                     "2 against run 1, a baseline that is [0-9]+ seconds? old"));
  EXPECT_EQ(stored({"verdict"}).out, second.out);
  EXPECT_THAT(stored({"verdict", "--format", "html"}).out, HasSubstr("<p>Nothing changed"));
  EXPECT_THAT(stored({"verdicts"}).out, testing::ContainsRegex("1 .* pass +run=2 +2 +1 "));
}

TEST_F(CheckTest, ShrunkenOrHiddenIsNoPass) {
  machine_.Become("gpus: ['GPU-a', 'GPU-b']");
  ASSERT_EQ(Check().status, 0);
  machine_.Become("gpus: ['GPU-a', 'GPU-b'] events { action: SHRINK benchmark: 'memory/read' }");
  EXPECT_EQ(Check().status, 3);
  machine_.Become("gpus: ['GPU-a', 'GPU-b'] hidden_gpus: 'GPU-b'");
  const Finished hidden = Check();
  EXPECT_EQ(hidden.status, 3);
  EXPECT_THAT(hidden.out, testing::ContainsRegex("That is [45][0-9]% of the baseline"));
}

TEST_F(CheckTest, EveryFifthTrialSlowIsIntermittent) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become(
      "gpus: 'GPU-a' events { benchmark: 'gemm/bf16' slowdown: 2 attempts: [10, 15, 20, 25, 30, "
      "35, 40] }");
  const Finished second = Check();
  EXPECT_EQ(second.status, 3);
  EXPECT_THAT(second.out, HasSubstr("intermittent: 7 of 32 trials (22%)"));
}

TEST_F(CheckTest, MeasuresOnlyWhatIsUndecidedAgain) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become(
      "gpus: 'GPU-a' events { benchmark: 'memory/read' slowdown: 0.08 attempts: [9, 10, 11, 12] }");
  const Finished second = Check({"--format", "json"});
  EXPECT_EQ(second.status, 0) << second;
  const auto report = FromJson<v1::CheckReport>(second.out);
  std::vector<std::string> rechecked;
  for (const v1::Comparison& comparison : report.verdict().comparisons()) {
    if (comparison.rechecked()) rechecked.push_back(comparison.benchmark().name());
  }
  EXPECT_THAT(rechecked, ElementsAre("memory/read"));
}

TEST_F(CheckTest, BrokenDriverIsNotMistakenForNoGpu) {
  machine_.Become("cuda_error: 'CUDA cannot start: error 803'");
  const Finished check = Check();
  EXPECT_EQ(check.status, 1);
  EXPECT_THAT(check.out, HasSubstr("error 803"));
}

TEST_F(CheckTest, InterruptFreesTheGpuAndLeavesNothingQueued) {
  machine_.Become("gpus: 'GPU-a' events { action: HANG benchmark: 'fma' }");
  const auto interrupted = Start();
  const int runner = machine_.AwaitHungRunner();
  ExpectRefusal(Check(), "another gpugate process is using the state folder");
  interrupted->Signal(SIGINT);
  EXPECT_EQ(Finish(*interrupted).status, 2);
  EXPECT_TRUE(ProcessIsGone(runner));

  machine_.Become("gpus: 'GPU-a'");
  EXPECT_THAT(Check().out, HasSubstr("Recorded a baseline"));
}

TEST_F(CheckTest, WithoutAGpuJudgesTheHostAndSaysSo) {
  machine_.Become("");
  EXPECT_THAT(Check().out, HasSubstr("No GPU was measured"));
  const Finished second = Check();
  EXPECT_EQ(second.status, 0);
  EXPECT_THAT(second.out, AllOf(StartsWith("PASS"), HasSubstr("No GPU was measured")));
}

TEST(RealRunnerTest, MeasuresTheHostAndSaysThatNoGpuWasMeasured) {
  const Finished bench = RunProgram({"gpugate", "bench", "host"});
  EXPECT_EQ(bench.status, 0) << bench;
  EXPECT_THAT(bench.out, AllOf(testing::ContainsRegex("host/gemm/fp64 .*FLOP/s"),
                               testing::ContainsRegex("host/memory/copy .*B/s"),
                               HasSubstr("No GPU was measured")));
}

TEST(RealRunnerTest, QuickSuiteHasEveryRecordedBenchmarkAsItWasRecorded) {
  const auto list = [](const Environment& environment) {
    const Finished listed = RunProgram(
        {"gpugate", "bench", "--list", "--suite", "quick", "--format", "json"}, environment);
    std::vector<std::string> benchmarks;
    for (auto catalogue = FromJson<v1::Catalogue>(listed.out);
         v1::CatalogueEntry& entry : *catalogue.mutable_entries()) {
      entry.mutable_benchmark()->clear_component();
      benchmarks.push_back(entry.benchmark().ShortDebugString());
    }
    return benchmarks;
  };
  std::vector<std::string> recorded = list(ReplayMachine("").environment());
  EXPECT_THAT(recorded, SizeIs(17));
  // The recordings are of a slower FMA kernel, and of launches without the host's pace.
  for (std::string& benchmark : recorded) {
    if (absl::StrContains(benchmark, "fma/fp32")) {
      absl::StrReplaceAll({{"revision: 1", "revision: 2"}}, &benchmark);
    } else if (absl::StrContains(benchmark, "launch/async")) {
      absl::StrReplaceAll({{"0.5 revision: 1", "0.15 revision: 3"}}, &benchmark);
    } else if (absl::StrContains(benchmark, "launch/")) {
      absl::StrReplaceAll({{"0.5 revision: 1", "0.15 revision: 2"}}, &benchmark);
    }
  }
  EXPECT_THAT(list({}), AllOf(SizeIs(22), testing::IsSupersetOf(recorded)));
}

TEST(BadInputTest, GetsOneLineAndExitsWithTwo) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  WriteFile(folder.path() / "file", "");
  const std::string unwritable = folder.path() / "file/state";
  const std::string state = folder.path() / "state";

  ExpectRefusal(RunProgram({"gpugate"}), "gpugate --help");
  ExpectRefusal(RunProgram({"gpugate", "chekc"}), "unknown argument: chekc");
  ExpectRefusal(RunProgram({"gpugate", "check", "--sute"}), "--sute; see gpugate check --help");
  ExpectRefusal(RunProgram({"gpugate", "check", "--suite", "a\nb"}), R"(no suite "a\x0ab")");
  ExpectRefusal(RunProgram({"gpugate", "check", "--trials", "0"}), "--trials");
  ExpectRefusal(RunProgram({"gpugate", "check", "--state-dir", unwritable}), unwritable);
  ExpectRefusal(RunProgram({"gpugate", "bench", "gem"}), "no benchmark matches \"gem\"");
  ExpectRefusal(RunProgram({"gpugate", "bench", "--format", "xml"}), "xml");
  ExpectRefusal(RunProgram({"gpugate", "bench", "--benchmark-timeout", "5"}), "such as 90s");
  ExpectRefusal(RunProgram({"gpugate", "bench"}, {{"GPUGATE_RUNNER", state}}), "cannot start");
  ExpectRefusal(RunProgram({"gpugate", "nodes", "--coordinator", "localhost"}), "not HOST:PORT");
  ExpectRefusal(RunProgram({"gpugate-agent", "--state-dir", unwritable}), unwritable);
  ExpectRefusal(RunProgram({"gpugate-agent", "--state-dir", state, "--node", "a,b"}), "node name");
  ExpectRefusal(RunProgram({"gpugate-coordinator", "--state-dir", unwritable}), unwritable);
  ExpectRefusal(RunProgram({"gpugate-coordinator", "--state-dir", state, "--listen", "0.0.0.0:0"}),
                "--insecure");
}

TEST_F(CheckTest, JobThatArrivesVoidsTheTrial) {
  ASSERT_EQ(Check().status, 0);
  machine_.Become(R"(gpus: 'GPU-a'
      events { action: JOB_ARRIVES benchmark: 'fma' attempts: 10 }
      events { action: MISCOMPUTE benchmark: 'memory/copy' attempts: 10 })");
  EXPECT_THAT(Check().out, StartsWith("PASS"));
  machine_.Become(R"(gpus: 'GPU-a'
      events { action: JOB_ARRIVES benchmark: 'fma' }
      events { action: MISCOMPUTE benchmark: 'memory/copy' })");
  EXPECT_EQ(Check({"--share-gpus"}).status, 1);
}

TEST_F(CheckTest, HardwareErrorFailsAndAnUnreadableCounterIsNotCovered) {
  machine_.Become("gpus: 'GPU-a' unreadable: 'xid'");
  ASSERT_EQ(Check().status, 0);
  const Finished unchanged = Check();
  EXPECT_EQ(unchanged.status, 0);
  EXPECT_THAT(unchanged.out, HasSubstr("health/xid"));
  machine_.Become("gpus: 'GPU-a' events { action: ECC_ERROR benchmark: 'fma' attempts: 20 }");
  const Finished faulty = Check();
  EXPECT_EQ(faulty.status, 1);
  EXPECT_THAT(faulty.out, HasSubstr("uncorrected ECC errors rose by 1 (1 of 1 trials)"));
}

TEST_F(CheckTest, CorrectedErrorsAndANarrowLinkAreSaidAndALinkThatIsDownFails) {
  machine_.Become("gpus: 'GPU-a' nvlinks: 18 pcie_width: 16");
  ASSERT_EQ(Check().status, 0);
  machine_.Become("gpus: 'GPU-a' nvlinks: 18 pcie_width: 8 warnings: 'corrected ECC errors'");
  EXPECT_THAT(Check().out, AllOf(StartsWith("PASS"), HasSubstr("GPU-a had corrected ECC errors"),
                                 HasSubstr("PCIe width under load  x16 -> x8")));
  machine_.Become("gpus: 'GPU-a' nvlinks: 17");
  EXPECT_THAT(Check().out,
              AllOf(StartsWith("FAIL"), HasSubstr("17 of its NVLinks are up, and 18 were")));
}

TEST_F(CheckTest, MigInstanceThatWasMadeAgainMeetsItsOwnBaseline) {
  machine_.Become("gpus: 'GPU-a' mig_gpus: 'GPU-a'");
  ASSERT_EQ(Check().status, 0);
  machine_.Become(R"(gpus: 'GPU-a' mig_gpus: 'GPU-a' mig_generation: 1
      events { gpu: 'MIG-2.0-1' benchmark: 'memory/read' slowdown: 0.2 })");
  const Finished second = Check();
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.out, AllOf(HasSubstr("GPU-a/3g.71gb/2.0"), Not(HasSubstr("taken its place"))));
}

TEST_F(CheckTest, ShrunkenBenchmarkIsJudgedAndRecheckedUnderItsSize) {
  const std::string small = "gpus: 'GPU-a' events { action: SHRINK benchmark: 'memory/read' } ";
  machine_.Become(small);
  ASSERT_EQ(Check().status, 0);
  machine_.Become(small +
                  "events { benchmark: 'memory/read' slowdown: 0.08 attempts: [9, 10, 11, 12] }");
  const Finished second = Check({"--format", "json"});
  EXPECT_EQ(second.status, 0) << second;
  const auto report = FromJson<v1::CheckReport>(second.out);
  const auto& comparisons = report.verdict().comparisons();
  const auto rechecked = std::ranges::find(comparisons, true, &v1::Comparison::rechecked);
  ASSERT_NE(rechecked, comparisons.end());
  EXPECT_EQ(rechecked->benchmark().name(), "memory/read@512MiB");
}

TEST_F(CheckTest, OwnSuiteRunsWhatItsFileSaysAndHasItsOwnBaseline) {
  const std::string file = state_.path() / "mine.yaml";
  WriteFile(file, "name: mine\ninclude: [memory, nccl/all_reduce/3MiB]\nexclude: memory/read\n");
  ASSERT_EQ(Check().status, 0);
  const auto report = FromJson<v1::CheckReport>(Check({"--suite", file, "--format", "json"}).out);
  EXPECT_TRUE(report.baseline_recorded());
  std::vector<std::string> names;
  for (const v1::Measurement& measurement : report.trials(0).measurements()) {
    names.push_back(measurement.benchmark().name());
  }
  EXPECT_THAT(names, UnorderedElementsAre("memory/copy", "memory/triad", "nccl/all_reduce/3MiB"));

  for (const auto& [text, complaint] :
       {std::pair("include: gemm", "mine.yaml:1: a suite needs a name"),
        {"name: full\ninclude: gemm", "mine.yaml:1: the suite name \"full\" is gpugate's own"},
        {"name: mine\nextends: quik", "mine.yaml:2: there is no suite \"quik\""},
        {"name: mine\nextends: quick\ninclude: gem", "no benchmark matches \"gem\""},
        {"name: mine\ninclude: gemm\nexclude: '*'", "no benchmark is left"}}) {
    WriteFile(file, text);
    const Finished refused = Check({"--suite", file});
    EXPECT_EQ(refused.status, 2) << refused;
    EXPECT_THAT(refused.err, HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace gpugate
