// What PASS promises, through a real coordinator and store. See docs/gate.md.

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <random>

#include "tests/support/fake_fleet.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

// What a pretend node has, and how its next run goes.
struct Machine {
  std::string driver = "570";
  int gpus = 2;
  double rate = 100;
  int wrong_trial = 0;
  int stop_after = 1000;
};

class PromiseTest : public FakeFleetTest {
 protected:
  // Two nodes, with run 1 as their baseline.
  PromiseTest() { StartFleet(); }

  void StartFleet() {
    agents_.clear();
    for (const char* node : {"a", "b"}) {
      agents_[node] = Connect(node, "labels { key: 'gpu' value: 'yes' }");
      Become(node, {});
    }
    Pass(absl::Seconds(1));
    RunAll({});
    ASSERT_OK(coordinator_->AcceptBaseline({}, "ann"));
  }

  static std::string GpusOf(const std::string& node, const Machine& machine) {
    std::string text;
    for (int gpu = 0; gpu < machine.gpus; ++gpu)
      absl::StrAppendFormat(&text, "gpus { uuid: '%s%d' model: 'H100' } ", node, gpu);
    return text;
  }

  static std::string StackOf(const Machine& machine) {
    return absl::StrFormat("name: 'default' versions { key: 'driver' value: '%s' }",
                           machine.driver);
  }

  void Become(const std::string& node, const Machine& machine) {
    Say(*agents_[node], absl::StrFormat("inventory { %s default_stack { %s } }",
                                        GpusOf(node, machine), StackOf(machine)));
  }

  // Does the node's latest assignment.
  void Measure(const std::string& node, const Machine& machine) {
    Become(node, machine);
    FakeLink& link = *agents_[node];
    const v1::Assignment work = link.assignments.back();
    std::string stack = StackOf(machine);
    for (const auto& [name, value] : work.settings())
      absl::StrAppendFormat(&stack, " settings { key: '%s' value: '%s' }", name, value);
    for (const int number : work.trials()) {
      if (number > machine.stop_after) return;
      std::string text = absl::StrFormat("stack { %s } %s", stack, GpusOf(node, machine));
      for (int gpu = 0; gpu < machine.gpus; ++gpu) {
        for (const char* name : {"gemm", "copy"}) {
          if (!work.benchmarks().empty() && std::ranges::count(work.benchmarks(), name) == 0)
            continue;
          absl::StrAppendFormat(&text, R"(measurements { gpus: '%s%d' %s benchmark {
                name: '%s' unit: 'B/s' better: BETTER_HIGHER bound: BOUND_GPU tolerance: 0.03 } })",
                                node, gpu,
                                number == machine.wrong_trial && gpu == 0
                                    ? "status: STATUS_WRONG"
                                    : absl::StrCat("status: STATUS_OK samples: ",
                                                   machine.rate * (1 + (0.001 * (number % 3)))),
                                name);
        }
      }
      Report(link, work, number, text);
    }
    Say(link, "ready {}");
  }

  // Node b is `machine`, and node a is healthy on its driver.
  void RunAll(const Machine& machine, const std::string& spec = "") {
    CreateRun(spec);
    Measure("a", {.driver = machine.driver});
    Measure("b", machine);
  }

  void Disconnect(const std::string& node) { coordinator_->OnClosed(node, *agents_[node]); }

  v1::Verdict Gate(const std::string& request = "candidate: 'driver=580*'") {
    return coordinator_->Gate(FromText<v1::GateRequest>(request), "ann").value().verdict();
  }

  absl::Status Dismiss(const std::string& request) {
    return coordinator_->DismissFaults(FromText<v1::DismissFaultsRequest>(request), "ann").status();
  }

  void AddSchedule(const std::string& schedule) {
    ASSERT_OK(coordinator_->AddSchedule(
        FromText<v1::AddScheduleRequest>("schedule { every { seconds: 3600 } " + schedule + "}"),
        "ann"));
    Pass(absl::Seconds(1));
  }

  v1::Verdict LatestOn(const std::string& node) {
    return coordinator_->GetVerdict(FromText<v1::GetVerdictRequest>("node: '" + node + "'"))
        .value()
        .verdict();
  }

  std::vector<std::string> BaselinesOf(const std::string& node) {
    std::vector<std::string> baselines;
    for (const auto list = coordinator_->ListBaselines({}).value();
         const v1::Baseline& baseline : list.baselines()) {
      if (baseline.node() == node)
        baselines.push_back(absl::StrCat(baseline.run(), ": ", baseline.suite()));
    }
    return baselines;
  }

  std::map<std::string, FakeAgent> agents_;
};

constexpr const char* kWithRing = "settings { key: 'NCCL_ALGO' value: 'Ring' }";

TEST_F(PromiseTest, HealthyUpgradePassesAndCoversAllOfTheBaseline) {
  RunAll({.driver = "580"});
  const v1::Verdict verdict = Gate();
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(verdict.caveats(), IsEmpty());
  EXPECT_EQ(verdict.baseline_results(), 8);
  EXPECT_EQ(verdict.compared_results(), 8);
}

TEST_F(PromiseTest, RunThatStoppedHalfwayIsMissingEvidence) {
  RunAll({.driver = "580", .stop_after = 4});
  for (const char* request :
       {"candidate: 'driver=580'", "candidate: 'run=2'", "baseline: 'run=1' candidate: 'run=2'"})
    EXPECT_THAT(Summarise(Gate(request).missing_evidence()), ElementsAre("unfinished_run b"))
        << request;
}

TEST_F(PromiseTest, ScheduleDoesNotPassANodeThatFroze) {
  AddSchedule("name: 's' spec { nodes: 'b' }");
  Measure("b", {.stop_after = 3});
  Disconnect("b");
  Pass(absl::Minutes(16));
  EXPECT_THAT(Summarise(LatestOn("b").missing_evidence()), ElementsAre("unfinished_run b"));
}

TEST_F(PromiseTest, NodeThatLostItsGpusStaysInScope) {
  Become("b", {.driver = "580", .gpus = 0});
  Say(*agents_["b"], "labels {}");
  Pass(absl::Seconds(1));
  CreateRun("nodes: 'model=H100'");
  Measure("a", {.driver = "580"});
  for (const char* request : {"candidate: 'driver=580' nodes: 'model=H100'",
                              "candidate: 'driver=580' nodes: 'gpu=yes'", "candidate: 'run=2'"})
    EXPECT_THAT(Summarise(Gate(request).missing_evidence()), ElementsAre("no_candidate b"))
        << request;
  const v1::Verdict narrowed = Gate("candidate: 'driver=580' nodes: 'a'");
  EXPECT_EQ(narrowed.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(narrowed.caveats()), ElementsAre("chosen_nodes"));
}

TEST_F(PromiseTest, ScheduleKeepsANodeThatLostItsGpus) {
  AddSchedule("name: 's' spec { nodes: 'b,model=H100' }");
  Measure("b", {});
  Become("b", {.gpus = 0});
  Pass(absl::Seconds(1));
  Pass(absl::Hours(1));
  Measure("b", {.gpus = 0});
  Pass(absl::Seconds(1));
  EXPECT_THAT(Summarise(LatestOn("b").failures()), ElementsAre("lost_gpu b b0", "lost_gpu b b1"));
}

TEST_F(PromiseTest, NodeThatWasOfflineForTheRunIsNamedAndOwed) {
  Disconnect("b");
  EXPECT_THAT(coordinator_->CreateRun({}, "ann")->offline_nodes(), ElementsAre("b"));
  Measure("a", {.driver = "580"});
  EXPECT_THAT(Summarise(Gate("candidate: 'run=2'").missing_evidence()),
              ElementsAre("no_candidate b"));

  CreateRun("nodes: 'a'");
  Measure("a", {.driver = "580"});
  EXPECT_EQ(Gate("candidate: 'run=3'").outcome(), v1::OUTCOME_PASS) << "the user narrowed it";
}

TEST_F(PromiseTest, GateByVersionIsAboutTheNodesAsTheyAreNow) {
  RunAll({.driver = "580.95"});
  Become("b", {.driver = "580.99"});
  const v1::Verdict moved = Gate();
  ASSERT_THAT(Summarise(moved.missing_evidence()), ElementsAre("stale b"));
  EXPECT_EQ(moved.missing_evidence(0).message(), "driver was measured as 580.95 and is now 580.99");

  Become("b", {.driver = "580.95", .gpus = 1});
  EXPECT_THAT(Summarise(Gate().failures()), ElementsAre("lost_gpu b b1"));
  Become("b", {.driver = "580.95", .gpus = 3});
  EXPECT_THAT(Summarise(Gate().missing_evidence()), ElementsAre("stale b b2"));

  Become("b", {.driver = "580.95"});
  Disconnect("b");
  EXPECT_THAT(Summarise(Gate().missing_evidence()), ElementsAre("offline b"));
  const v1::Verdict half = Gate("candidate: 'driver=580*' policy { min_coverage: 0.5 }");
  EXPECT_EQ(half.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(half.caveats()), ElementsAre("offline"));
  EXPECT_EQ(Gate("candidate: 'driver=580*' policy { min_coverage: 0.6 }").outcome(),
            v1::OUTCOME_INCONCLUSIVE);

  const v1::Verdict named = Gate("baseline: 'run=1' candidate: 'run=2'");
  EXPECT_EQ(named.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(Summarise(named.caveats()), ElementsAre("named_runs"));
}

TEST_F(PromiseTest, OnceAgentThatLeftCleanlyIsJudgedOnItsLastReport) {
  agents_["b"] = Connect("b", "once: true");
  RunAll({.driver = "580"});
  Pass(absl::Seconds(1));
  ASSERT_TRUE(agents_["b"]->dismissed);
  Disconnect("b");
  Pass(absl::Hours(3));
  Restart();
  const v1::Verdict verdict = Gate("candidate: 'driver=580' nodes: 'b'");
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  ASSERT_THAT(Summarise(verdict.caveats()), ElementsAre("last_report", "chosen_nodes"));
  EXPECT_THAT(verdict.caveats(0).message(), HasSubstr("3 hours old"));
}

TEST_F(PromiseTest, WrongResultStandsUntilAPersonDismissesIt) {
  RunAll({.driver = "580", .wrong_trial = 5});
  RunAll({.driver = "580"}, kWithRing);
  for (int run = 0; run < 9; ++run) RunAll({.driver = "580"});
  for (const char* request :
       {"candidate: 'driver=580'", "candidate: 'run=3'", "candidate: 'run=12'",
        "baseline: 'run=1' candidate: 'run=12,driver=580'"}) {
    const v1::Verdict verdict = Gate(request);
    ASSERT_THAT(Summarise(verdict.failures()),
                ElementsAre("wrong_result b b0 copy", "wrong_result b b0 gemm"))
        << request;
    EXPECT_THAT(verdict.failures(0).runs(), ElementsAre(2));
  }
  EXPECT_THAT(Summarise(Gate("baseline: 'run=1' candidate: 'run=12'").caveats()),
              Contains("other_faults"));

  EXPECT_THAT(ErrorOf(Dismiss("run: 2 reason: ' '")), HasSubstr("give a reason"));
  ASSERT_OK(Dismiss("run: 2 nodes: 'a' reason: 'the other node'"));
  EXPECT_EQ(Gate().outcome(), v1::OUTCOME_FAIL);
  ASSERT_OK(Dismiss("run: 2 nodes: 'b' reason: 'a loose cable'"));
  EXPECT_EQ(coordinator_->ListAudit({})->entries(0).detail(), "run 2 on b: a loose cable");
  const v1::Verdict verdict = Gate();
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(verdict.caveats(0).message(), HasSubstr("run 2 (ann: a loose cable)"));
}

TEST_F(PromiseTest, FaultOfAnotherDriverIsNotHeldAgainstThisOne) {
  RunAll({.driver = "580.1", .wrong_trial = 5});
  RunAll({.driver = "580.2"});
  EXPECT_EQ(Gate().outcome(), v1::OUTCOME_PASS);
}

TEST_F(PromiseTest, RetentionKeepsAFaultThatStands) {
  RunAll({.driver = "580", .wrong_trial = 5});
  RunAll({.driver = "580", .wrong_trial = 5});
  RunAll({.driver = "580"});
  options_.retention = absl::Hours(1);
  Restart();
  for (int i = 0; i < 3; ++i) Pass(absl::Hours(2));
  EXPECT_THAT(coordinator_->ListRuns({})->runs(), SizeIs(3));
  EXPECT_THAT(Gate("candidate: 'run=4'").failures(0).runs(), ElementsAre(2));
}

TEST_F(PromiseTest, GpuThatWasLostAndCameBackIsRemembered) {
  RunAll({.driver = "580", .gpus = 1});
  RunAll({.driver = "580"});
  for (const char* request : {"candidate: 'driver=580'", "candidate: 'run=3'"})
    EXPECT_THAT(Summarise(Gate(request).failures()), ElementsAre("lost_gpu b b1")) << request;
  ASSERT_OK(Dismiss("run: 3 earlier: true reason: 'reseated'"));
  EXPECT_EQ(Gate().outcome(), v1::OUTCOME_PASS);
}

TEST_F(PromiseTest, RunsArePooledOnlyWhenTheyAgree) {
  RunAll({.driver = "580"});
  RunAll({.driver = "580"});
  EXPECT_EQ(Gate().comparisons(0).candidate_trials(), 16);
  RunAll({.driver = "580", .rate = 77}, "trials: 3");
  EXPECT_THAT(Regressed(Gate()), ElementsAre("copy", "gemm"));

  RunAll({.driver = "580"}, kWithRing);
  EXPECT_EQ(Gate().outcome(), v1::OUTCOME_FAIL) << "an experiment does not take its place";
  RunAll({.driver = "580"});
  EXPECT_THAT(Summarise(Gate().missing_evidence()), Contains("runs_disagree b b0 gemm"));
  ASSERT_OK(Dismiss("run: 4 reason: 'a job was running'"));
  EXPECT_EQ(Gate().outcome(), v1::OUTCOME_PASS);
}

TEST_F(PromiseTest, NarrowedRunPassesOnlyWhenItIsNamed) {
  RunAll({.driver = "580"}, "benchmarks: 'gemm'");
  EXPECT_THAT(Summarise(Gate().missing_evidence()), Contains("not_measured a a0 copy"));
  const v1::Verdict named = Gate("candidate: 'run=2'");
  EXPECT_EQ(named.outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(named.caveats(0).message(), "The run was narrowed, and left out copy.");
  EXPECT_EQ(named.compared_results(), 4);
}

TEST_F(PromiseTest, ScheduleMakesNoBaselineOfAStackThatHasFailed) {
  RunAll({.driver = "580", .rate = 90});
  ASSERT_EQ(Gate().outcome(), v1::OUTCOME_FAIL);
  AddSchedule("name: 's' spec { suite: 'full' }");
  Measure("a", {.driver = "580"});
  Measure("b", {.driver = "580"});
  Pass(absl::Seconds(1));
  EXPECT_THAT(BaselinesOf("b"), ElementsAre("1: quick"));
  EXPECT_THAT(Summarise(LatestOn("b").missing_evidence()), Contains("failed_stack b"));
}

TEST_F(PromiseTest, BareAcceptRefusesASchedulesFailedRun) {
  AddSchedule("name: 's'");
  Measure("a", {});
  Measure("b", {.rate = 90});
  Pass(absl::Seconds(1));
  EXPECT_THAT(ErrorOf(coordinator_->AcceptBaseline({}, "ann")),
              HasSubstr("made by schedule:s and failed on b"));
  EXPECT_THAT(coordinator_->AcceptBaseline(FromText<v1::AcceptBaselineRequest>("nodes: 'a'"), "ann")
                  ->nodes(),
              ElementsAre("a"));
  EXPECT_THAT(BaselinesOf("b"), ElementsAre("1: quick"));
  ASSERT_OK(coordinator_->AcceptBaseline(FromText<v1::AcceptBaselineRequest>("run: 2"), "ann"));
  EXPECT_THAT(BaselinesOf("b"), ElementsAre("2: quick"));
}

TEST_F(PromiseTest, ScheduleWithSettingsHasABaselineOfItsOwn) {
  AddSchedule(absl::StrCat("name: 's' spec { nodes: 'b' ", kWithRing, " }"));
  Measure("b", {.rate = 80});
  Pass(absl::Seconds(1));
  EXPECT_THAT(BaselinesOf("b"), ElementsAre("1: quick", "2: quick, with NCCL_ALGO=Ring"));
}

TEST_F(PromiseTest, SmallLossesThatWereAcceptedAreAddedUp) {
  double rate = 100;
  for (int step = 0; step < 5; ++step) {
    rate /= 1.02;
    CreateRun("nodes: 'b'");
    Measure("b", {.rate = rate});
    if (step == 4) break;
    ASSERT_OK(coordinator_->AcceptBaseline({}, "ann"));
  }
  const v1::Verdict verdict = Gate("candidate: 'run=6'");
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_PASS);
  EXPECT_NEAR(verdict.comparisons(0).total_slowdown(), 0.104, 0.001);
  EXPECT_THAT(Summarise(verdict.caveats()),
              ElementsAre("same_stack", "total_slowdown", "named_runs"));
}

TEST_F(PromiseTest, VerdictsAreListedWithTheirRuns) {
  RunAll({.driver = "580", .rate = 90});
  Gate();
  Gate("candidate: 'driver=580' nodes: 'a'");
  EXPECT_THAT(coordinator_->ListVerdicts({})->verdicts(), SizeIs(2));
  const auto failed =
      coordinator_->ListVerdicts(FromText<v1::ListVerdictsRequest>("outcome: OUTCOME_FAIL"))
          .value();
  ASSERT_THAT(failed.verdicts(), SizeIs(1));
  EXPECT_THAT(failed.verdicts(0).reason(), HasSubstr("regressed"));
  EXPECT_THAT(failed.verdicts(0).candidate_runs(), ElementsAre(2));
}

class WithheldEvidenceTest : public PromiseTest {
 protected:
  enum Harm {
    kNone,
    kStopsEarly,
    kOfflineAtRun,
    kNeverStarts,
    kLosesGpu,
    kLosesAllGpus,
    kNarrowedRun,
    kOtherSettings,
    kDiesAfter,
    kMovesOn,
    kHarms
  };

  // Node b is what is wrong in the world, so losing its evidence is the likeliest way to a pass.
  v1::Outcome Play(Machine machine, int good_runs, Harm harm, int stop_after, const char* request) {
    coordinator_.reset();
    std::filesystem::remove_all(folder_.path());
    options_.database = FreshTestServer();
    Restart();
    StartFleet();
    for (int run = 0; run < good_runs; ++run) RunAll({.driver = "580.1"});
    // The fault comes with a newer driver, so earlier runs are no evidence about it.
    Become("b", machine);
    if (harm == kStopsEarly) machine.stop_after = stop_after;
    if (harm == kNeverStarts) machine.stop_after = 0;
    if (harm == kLosesGpu) machine.gpus = 1;
    if (harm == kLosesAllGpus) machine.gpus = 0;
    if (harm == kOfflineAtRun) Disconnect("b");
    if (harm == kNarrowedRun || harm == kOtherSettings) machine = {.driver = machine.driver};
    std::string spec = harm == kNarrowedRun ? "benchmarks: 'copy'" : "";
    if (harm == kOtherSettings) spec = kWithRing;
    CreateRun(spec);
    Measure("a", {.driver = machine.driver});
    if (harm != kOfflineAtRun) Measure("b", machine);
    if (harm == kDiesAfter) Disconnect("b");
    if (harm == kMovesOn) Become("b", {.driver = "580.3"});
    return Gate(request).outcome();
  }
};

// Each world is played whole, and then with some of what the gate expects withheld or outdated.
TEST_F(WithheldEvidenceTest, NeverMakesAPass) {
  constexpr std::array kRequests = {
      "candidate: 'driver=580*'", "candidate: 'driver=580*' nodes: 'model=H100'",
      "baseline: 'driver=570' candidate: 'driver=580*' nodes: 'gpu=yes'"};
  std::mt19937 random(15);
  int passes = 0;
  for (int world = 0; world < 12; ++world) {
    const Machine machine = {.driver = "580.2",
                             .rate = std::array{100.0, 100.0, 97.1, 80.0}[random() % 4],
                             .wrong_trial = random() % 3 == 0 ? 8 : 0};
    const int good_runs = static_cast<int>(random() % 3);
    const char* request = kRequests[random() % kRequests.size()];
    passes += Play(machine, good_runs, kNone, 0, request) == v1::OUTCOME_PASS ? 1 : 0;
    for (int harm = kStopsEarly; harm < kHarms; ++harm) {
      EXPECT_NE(Play(machine, good_runs, static_cast<Harm>(harm),
                     3 + static_cast<int>(random() % 5), request),
                v1::OUTCOME_PASS)
          << "world " << world << ", harm " << harm;
    }
  }
  EXPECT_GT(passes, 0);
  EXPECT_LT(passes, 12);
}

}  // namespace
}  // namespace gpugate
