#include "agent/trials/trial_driver.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/trials/benchmark_filter.h"
#include "agent/trials/runner_queries.h"
#include "common/base/median.h"
#include "common/model/results.h"
#include "common/model/stack_settings.h"
#include "tests/support/replay.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

constexpr const char* kThreeGpus = "gpus: ['GPU-a', 'GPU-b', 'GPU-c'] ";
// Twelve at once and two in turn on each GPU, three collectives, and one on the host.
constexpr int kMeasurements = (3 * 14) + 4;

std::vector<v1::Trial> RunTrials(const std::string& script, int count = 1,
                                 absl::Duration timeout = absl::Minutes(1)) {
  const ReplayMachine machine(script);
  RunnerOptions runner = machine.runner();
  const auto probed = ProbeMachine(runner, "default").value();
  const v1::Catalogue catalogue = SelectSuite(ReadCatalogue(runner).value(), {"*"}).value();
  runner.timeout = timeout;
  TrialDriver driver({.options = runner, .machine = probed},
                     {.node = "n", .benchmarks = catalogue});
  std::vector<v1::Trial> trials(count);
  for (v1::Trial& trial : trials) trial = driver.RunTrial().value();
  return trials;
}

std::vector<std::string> Trouble(const v1::Trial& trial) {
  std::vector<std::string> lines;
  for (const v1::Measurement& measurement : trial.measurements()) {
    if (measurement.status() == v1::STATUS_OK) continue;
    lines.push_back(
        absl::StrCat(StatusName(measurement.status()), " ", measurement.benchmark().name(), " ",
                     absl::StrJoin(measurement.gpus(), "+"), ": ", measurement.message()));
  }
  return lines;
}

TEST(TrialDriverTest, AllGpusRunAtOnce) {
  const v1::Trial trial =
      RunTrials(absl::StrCat(kThreeGpus, "events { action: MEET benchmark: 'gemm' }"))[0];
  EXPECT_THAT(Trouble(trial), IsEmpty());
  EXPECT_THAT(trial.measurements(), SizeIs(kMeasurements));
}

TEST(TrialDriverTest, HiddenGpuIsListedButNotMeasured) {
  const v1::Trial trial = RunTrials(absl::StrCat(kThreeGpus, "hidden_gpus: 'GPU-b'"))[0];
  EXPECT_THAT(trial.gpus(), SizeIs(3));
  EXPECT_THAT(trial.measurements(), SizeIs(kMeasurements - 14));
}

TEST(TrialDriverTest, EachFaultCostsOneResult) {
  const v1::Trial trial = RunTrials(absl::StrCat(kThreeGpus, R"(
      events { action: CRASH gpu: 'GPU-a' benchmark: 'memory/copy' }
      events { action: MISCOMPUTE gpu: 'GPU-b' benchmark: 'memory/read' }
      events { action: ANSWER_NAN gpu: 'GPU-c' benchmark: 'fma' })"))[0];
  EXPECT_THAT(Trouble(trial),
              ElementsAre("crashed memory/copy GPU-a: the runner was killed by signal 9 (Killed); "
                          "it last said: a replayed crash",
                          "wrong memory/read GPU-b: element 7 is 1, not 2",
                          StartsWith("error fma/fp32 GPU-c")));
  EXPECT_THAT(trial.measurements(),
              AllOf(SizeIs(kMeasurements), Each(testing::Truly(IsWellFormed))));
}

TEST(TrialDriverTest, CrashInPreloadingIsBlamedOnAnotherBenchmarkOnlyOnce) {
  const std::vector<v1::Trial> trials =
      RunTrials("gpus: 'GPU-a' events { action: CRASH upcoming: 'nccl' }", 2);
  EXPECT_THAT(Trouble(trials[0]), SizeIs(1));
  EXPECT_THAT(Trouble(trials[1]), IsEmpty());
}

TEST(TrialDriverTest, GroupOfSeveralRanksIsNotJoinedAhead) {
  const v1::Trial trial =
      RunTrials(absl::StrCat(kThreeGpus, "events { action: CRASH upcoming: 'nccl' }"))[0];
  EXPECT_THAT(Trouble(trial), IsEmpty());
}

TEST(TrialDriverTest, HungRunnerIsKilledAndItsBenchmarkNotTriedAgain) {
  const std::vector<v1::Trial> trials =
      RunTrials(absl::StrCat(kThreeGpus, "events { action: HANG gpu: 'GPU-b' benchmark: 'fma' }"),
                2, absl::Seconds(3));
  EXPECT_THAT(Trouble(trials[0]),
              ElementsAre("hung fma/fp32 GPU-b: the runner gave no answer within 3s"));
  EXPECT_THAT(trials[0].measurements(), SizeIs(kMeasurements));
  EXPECT_THAT(trials[1].measurements(), SizeIs(kMeasurements - 1));
}

TEST(TrialDriverTest, GpuThatKeepsHangingIsGivenUp) {
  const v1::Trial trial = RunTrials(
      absl::StrCat(kThreeGpus, "events { action: HANG gpu: 'GPU-b' }"), 1, absl::Seconds(3))[0];
  EXPECT_THAT(Trouble(trial), SizeIs(2));
  EXPECT_THAT(trial.measurements(), SizeIs((2 * 14) + 2 + 1));
}

TEST(TrialDriverTest, CollectiveBlamesTheRankThatCrashedAndNotItsVictims) {
  const v1::Trial trial = RunTrials(absl::StrCat(
      kThreeGpus, "events { action: CRASH gpu: 'GPU-b' benchmark: 'nccl/all_reduce/1MiB' }"))[0];
  EXPECT_THAT(
      Trouble(trial),
      ElementsAre(StartsWith("crashed nccl/all_reduce/1MiB GPU-a+GPU-b+GPU-c: n GPU-b: the")));
}

TEST(TrialDriverTest, CollectiveTakesAsLongAsItsSlowestRank) {
  const auto time = [](const std::string& events) {
    const v1::Trial trial = RunTrials(kThreeGpus + events)[0];
    return Median(trial.measurements(kMeasurements - 2).samples());
  };
  EXPECT_DOUBLE_EQ(time("events { gpu: 'GPU-b' slowdown: 1 }"), 2 * time(""));
}

TEST(RunnerQueriesTest, DriverThatHangsTheProbeIsReported) {
  const ReplayMachine machine("probe_hangs: true");
  RunnerOptions runner = machine.runner();
  runner.timeout = absl::Milliseconds(200);
  EXPECT_THAT(ProbeMachine(runner, "default")->cuda_error(), HasSubstr("no answer within 200ms"));
}

TEST(RunnerQueriesTest, OnlyVariablesThatChangeBehaviourArePartOfTheStack) {
  EXPECT_THAT(
      StackSettings({{"CUDA_VISIBLE_DEVICES", "0"},
                     {"CUDA_HOME", "/cuda"},
                     {"NCCL_VERSION", "2"},
                     {"NCCL_AUTH_TOKEN", "secret"},
                     {"PATH", "/bin"},
                     {"NCCL_ALGO", "Ring\xff"},
                     {"CUBLASLT_LOG_LEVEL", "1"}}),
      ElementsAre(std::pair("CUBLASLT_LOG_LEVEL", "1"), std::pair("NCCL_ALGO", "Ring\\xff")));
}

TEST(TrialDriverTest, EveryPairIsMeasuredOnceAndABadOneIsNamed) {
  const v1::Trial trial = RunTrials(absl::StrCat(
      kThreeGpus,
      "pairs: true events { action: MISCOMPUTE gpu: 'GPU-a' partner: 'GPU-c' benchmark: 'peer' }"))
      [0];
  EXPECT_THAT(trial.measurements(), SizeIs(kMeasurements + 3));
  EXPECT_THAT(Trouble(trial),
              ElementsAre("wrong peer/bandwidth GPU-a+GPU-c: element 7 is 1, not 2"));
  EXPECT_THAT(Trouble(RunTrials("gpus: 'GPU-a' pairs: true")[0]),
              ElementsAre("skipped peer/bandwidth GPU-a: this needs two GPUs"));
}

TEST(TrialDriverTest, NewEccErrorFailsItsTrialAlone) {
  const std::vector<v1::Trial> trials = RunTrials(
      absl::StrCat(kThreeGpus,
                   "events { action: ECC_ERROR gpu: 'GPU-b' benchmark: 'fma' attempts: 1 }"),
      2);
  EXPECT_THAT(Trouble(trials[0]),
              ElementsAre("error health/ecc GPU-b: uncorrected ECC errors rose by 1"));
  EXPECT_THAT(Trouble(trials[1]), IsEmpty());
}

TrialDriver DriverThatGivesWay(const ReplayMachine& machine) {
  return {
      {.options = machine.runner(), .machine = ProbeMachine(machine.runner(), "default").value()},
      {.node = "n", .benchmarks = ReadCatalogue(machine.runner()).value(), .gives_way = true}};
}

TEST(TrialDriverTest, JobThatArrivesInTheFirstBenchmarkIsNoticed) {
  const ReplayMachine machine(
      "gpus: 'GPU-a' events { action: JOB_ARRIVES benchmark: 'startup/context' }");
  EXPECT_THAT(DriverThatGivesWay(machine).RunTrial().status().message(), HasSubstr("another job"));
}

TEST(TrialDriverTest, JobThatArrivesBetweenTrialsIsNoticed) {
  const ReplayMachine machine("gpus: 'GPU-a'");
  TrialDriver driver = DriverThatGivesWay(machine);
  ASSERT_OK(driver.RunTrial());
  machine.StartJob();
  EXPECT_THAT(driver.RunTrial().status().message(), HasSubstr("another job"));
}

TEST(TrialDriverTest, MigInstancesAreMeasuredAloneUnderLastingNames) {
  const v1::Trial trial = RunTrials("gpus: 'GPU-a' mig_gpus: 'GPU-a' pairs: true")[0];
  ASSERT_THAT(trial.gpus(), SizeIs(2));
  EXPECT_EQ(trial.gpus(1).uuid(), "GPU-a/3g.71gb/2.0");
  EXPECT_THAT(trial.gpus(1).model(), testing::EndsWith(" MIG 3g.71gb"));
  EXPECT_THAT(trial.measurements(), SizeIs((2 * 14) + 5));
  EXPECT_THAT(Trouble(trial),
              AllOf(SizeIs(4), Each(AllOf(StartsWith("skipped"), HasSubstr("a MIG instance")))));
}

TEST(TrialDriverTest, WholeGpusReachEachOtherBesideOneThatIsSplit) {
  const v1::Trial trial = RunTrials(absl::StrCat(kThreeGpus, "mig_gpus: 'GPU-b' pairs: true"))[0];
  EXPECT_THAT(Trouble(trial), IsEmpty());
  EXPECT_THAT(trial.ranks(), SizeIs(2));
  int of_several = 0;
  for (const v1::Measurement& measurement : trial.measurements()) {
    if (measurement.gpus_size() < 2) continue;
    EXPECT_THAT(measurement.gpus(), ElementsAre("GPU-a", "GPU-c"));
    ++of_several;
  }
  EXPECT_EQ(of_several, 4);
}

TEST(TrialDriverTest, PairsAreMeasuredWhereAGpuTakesOneProcessAtATime) {
  const v1::Trial trial = RunTrials(absl::StrCat(kThreeGpus, "exclusive: true pairs: true"))[0];
  EXPECT_THAT(Trouble(trial), IsEmpty());
  EXPECT_THAT(trial.measurements(), SizeIs(kMeasurements + 3));
}

}  // namespace
}  // namespace gpugate
