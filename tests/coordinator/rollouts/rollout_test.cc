// The rules that every rollout follows, whatever its back end.

#include "formats/reports/verdict_formats.h"
#include "tests/support/fake_rollout.h"

namespace gpugate {
namespace {

using testing::ContainsRegex;

constexpr auto kSetAside = v1::ROLLOUT_NODE_STATE_SET_ASIDE;
constexpr auto kRestored = v1::ROLLOUT_NODE_STATE_RESTORED;
constexpr auto kUpgraded = v1::ROLLOUT_NODE_STATE_UPGRADED;
constexpr Behaviour kSlowGemm = {.gemm = 0.3};
constexpr Behaviour kWrong = {.miscomputes = true};

class RolloutTest : public FakeRolloutTest {
 protected:
  void OnNewDriver(const NodeSet& nodes, const Behaviour& behaviour) {
    for (const std::string& node : nodes) machines_[node].on[kNewDriver] = behaviour;
  }

  void AcceptBaselineOfAll() {
    CreateRun("suite: 'quick' trials: 4");
    Tick();
    ASSERT_OK(coordinator_->AcceptBaseline({}, "ann"));
  }

  static std::string CaveatsOf(const v1::Verdict& verdict) {
    std::string text;
    for (const v1::Remark& caveat : verdict.caveats()) text += caveat.message() + "\n";
    return text;
  }
};

TEST_F(RolloutTest, BadNodeIsSetAsideAndCountsAgainstTheCap) {
  StartMachines(7);
  OnNewDriver(Gpus({3}), kSlowGemm);
  site_->drained["gpu-07"] = "a fan is broken";
  const v1::Rollout rollout = RollOut("waves: '2,100%' max_failed_nodes: 1 pairs: true", "3");
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2}), Gpus({3, 4, 5}), Gpus({6, 7})));
  EXPECT_EQ(ThatAre(kSetAside, rollout), Gpus({3}));
  EXPECT_THAT(RolloutText(rollout), Not(HasSubstr("gated with no partner")));
  EXPECT_EQ(VerdictOf(rollout.nodes(3).pair_verdict()).outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(rollout.nodes(3).pair_verdict(), rollout.nodes(4).pair_verdict());
  EXPECT_EQ(site_->Drained(), Gpus({3, 7}));
  EXPECT_THAT(site_->drained["gpu-03"], HasSubstr("set aside: gemm/bf16/8192 regressed"));
  EXPECT_EQ(site_->drained["gpu-07"], "a fan is broken");
  EXPECT_EQ(Held(), Gpus({3}));

  EXPECT_THAT(ErrorOf(Ask(Command::COMMAND_RELEASE, "nodes: 'gpu-01'")),
              HasSubstr("does not hold gpu-01"));
  TakeUp(Command::COMMAND_RELEASE, "nodes: 'gpu-03'");
  EXPECT_EQ(site_->Drained(), Gpus({7}));
  EXPECT_THAT(Held(), IsEmpty());
}

TEST_F(RolloutTest, NodeThatLosesItsPartnerBorrowsOneThatIsNeverDrained) {
  StartMachines(4);
  OnNewDriver(Gpus({3}), {.never_boots = true});
  OnNewDriver(Gpus({4}), {.all_reduce = 2});
  site_->before_install = [&] {
    if (!site_->installs.empty()) site_->jobs = Gpus({1});
  };
  const v1::Rollout rollout = RollOut("max_failed_nodes: 1 pairs: true");
  EXPECT_THAT(rollout.reason(), HasSubstr("nccl/all_reduce/256MiB regressed"));
  EXPECT_EQ(site_->Drained(), Gpus({3, 4}));
  EXPECT_THAT(rollout.batch().new_pair(), ElementsAre("gpu-04", "gpu-02"));

  // The failed verdict does not count as that node's turn with a partner.
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).outcome(), v1::OUTCOME_FAIL);
  OnNewDriver(Gpus({4}), {});
  EXPECT_EQ(ThatAre(kUpgraded, TakeUp(Command::COMMAND_RESUME)), Gpus({1, 2, 4}));
  EXPECT_EQ(site_->most_out, 2);
}

TEST_F(RolloutTest, OneBadNodeStopsItAndARollbackRestoresEveryWave) {
  StartMachines(6);
  OnNewDriver(Gpus({4}), kWrong);
  const v1::Rollout stopped = RollOut("waves: '2,4,100%'");
  EXPECT_EQ(stopped.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(stopped.reason(), HasSubstr("resume with --max-failed-nodes 1"));
  EXPECT_EQ(site_->Drained(), Gpus({3, 4}));
  EXPECT_THAT(site_->drained["gpu-04"], HasSubstr("failed: memory/copy: element 7 is 1, not 2"));

  const v1::Rollout rollout = TakeUp(Command::COMMAND_ROLLBACK);
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2}), Gpus({3, 4}), Gpus({3, 4}), Gpus({1, 2})));
  EXPECT_EQ(ThatAre(kRestored, rollout), Gpus({1, 2, 3, 4}));
  EXPECT_THAT(On(kOldDriver), SizeIs(6));
  EXPECT_THAT(site_->drained, IsEmpty());
  EXPECT_EQ(site_->most_out, 2);
}

TEST_F(RolloutTest, FaultThatSurvivesTheRollbackIsTheNodesAndLeavesItOut) {
  StartMachines(2);
  OnNewDriver(Gpus({1, 2}), kSlowGemm);
  EXPECT_EQ(RollOut().outcome(), v1::OUTCOME_FAIL);
  machines_["gpu-02"].on[kOldDriver] = kSlowGemm;
  const v1::Rollout rollout = TakeUp(Command::COMMAND_ROLLBACK);
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(), AllOf(HasSubstr("gpu-02: gemm/bf16/8192"),
                                      HasSubstr("the node's and not the driver's")));
  EXPECT_FALSE(rollout.nodes(0).own_fault());
  EXPECT_TRUE(rollout.nodes(1).own_fault());
  EXPECT_EQ(site_->Drained(), Gpus({1, 2}));
  EXPECT_EQ(TakeUp(Command::COMMAND_ROLLBACK, "limits { max_failed_nodes: 1 }").outcome(),
            v1::OUTCOME_PASS);
  EXPECT_EQ(site_->Drained(), Gpus({2}));
}

TEST_F(RolloutTest, MostOfAModelFailingStopsItHoweverManyMayFail) {
  StartMachines(3);
  OnNewDriver(Gpus({1, 2}), kWrong);
  const v1::Rollout rollout = RollOut("waves: '100%' max_failed_nodes: 3", "3");
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(), HasSubstr("most nodes of the batch with 1 x H100"));
  EXPECT_EQ(site_->Drained(), Gpus({1, 2, 3}));
}

TEST_F(RolloutTest, SlowAllReduceAcrossNodesStopsItUntilItIsWaived) {
  StartMachines(2);
  OnNewDriver(Gpus({2}), {.all_reduce = 3});
  const v1::Rollout rollout = RollOut("pairs: true");
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(),
              AllOf(HasSubstr("nccl/all_reduce/256MiB regressed"), HasSubstr("--policy")));
  EXPECT_EQ(rollout.verdict(), rollout.nodes(0).pair_verdict());
  EXPECT_EQ(site_->Drained(), Gpus({1, 2}));

  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME,
                   "limits { policy { waivers { target { benchmark: 'nccl' } reason: 'known' "
                   "expire_time { seconds: 9000000000 } } } }")
                .outcome(),
            v1::OUTCOME_PASS);
  EXPECT_THAT(site_->drained, IsEmpty());
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2})));
}

TEST_F(RolloutTest, NodeThatFailsItsBaselineIsNotUpgraded) {
  StartMachines(2);
  machines_["gpu-01"].on[kOldDriver] = kWrong;
  const v1::Rollout rollout = RollOut();
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(), HasSubstr("gpu-01: it had failures before the upgrade"));
  EXPECT_EQ(TakeUp(Command::COMMAND_ROLLBACK).outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(site_->installs, IsEmpty());
  EXPECT_EQ(site_->Drained(), Gpus({1}));

  // Trying it again is no way round the fault, but a repair is.
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME, "limits { max_failed_nodes: 0 }").outcome(),
            v1::OUTCOME_FAIL);
  machines_["gpu-01"].on[kOldDriver] = {};
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).state(), v1::ROLLOUT_STATE_ROLLED_BACK);
  EXPECT_THAT(site_->drained, IsEmpty());
  EXPECT_THAT(site_->installs, IsEmpty());
}

TEST_F(RolloutTest, LikeNodeStandsInForABusyOne) {
  StartMachines(4);
  site_->jobs = Gpus({1});
  site_->before_install = [&] { site_->jobs.clear(); };
  const v1::Rollout rollout = RollOut();
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({2}), Gpus({3}), Gpus({1, 4})));
  const auto in_wave = [](int wave) { return testing::Property(&v1::RolloutNode::wave, wave); };
  EXPECT_THAT(rollout.nodes(), ElementsAre(in_wave(2), in_wave(1), in_wave(1), in_wave(2)));
}

TEST_F(RolloutTest, WorkThatOnlyAnAgentSeesDefersItsNode) {
  StartMachines(2);
  machines_["gpu-01"].unseen_work = "a notebook";
  const v1::Rollout rollout = RollOut();
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(rollout.reason(), HasSubstr("--drain-timeout"));
  EXPECT_THAT(rollout.nodes(0).reason(), HasSubstr("a notebook"));
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({2})));
  EXPECT_THAT(site_->drained, IsEmpty());
}

TEST_F(RolloutTest, WaveThatGoesBadWhileItBakesStopsTheNext) {
  StartMachines(4);
  site_->after_return = [&] { OnNewDriver(Gpus({1}), kSlowGemm); };
  const v1::Rollout stopped = RollOut("bake { seconds: 300 }");
  EXPECT_EQ(stopped.outcome(), v1::OUTCOME_FAIL);
  EXPECT_TRUE(stopped.batch().bake());
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2})));
  EXPECT_EQ(site_->Drained(), Gpus({1, 2}));

  site_->after_return = nullptr;
  OnNewDriver(Gpus({1}), {});
  const auto baked = [](bool value) { return testing::Property(&v1::RolloutNode::baked, value); };
  const v1::Rollout rollout = TakeUp(Command::COMMAND_RESUME);
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_PASS) << rollout.reason();
  EXPECT_THAT(rollout.nodes(), ElementsAre(baked(true), baked(true), baked(false), baked(false)));
}

TEST_F(RolloutTest, ResumeUpgradesOnlyTheNodesThatLackTheDriver) {
  StartMachines(2);
  site_->unreachable = Gpus({2});
  EXPECT_EQ(RollOut().outcome(), v1::OUTCOME_UNSPECIFIED);
  EXPECT_THAT(site_->drained["gpu-02"], HasSubstr("stopped: the upgrade command"));
  site_->unreachable.clear();
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2}), Gpus({2})));
  EXPECT_THAT(site_->drained, IsEmpty());
}

TEST_F(RolloutTest, IntermittentWrongResultIsNotWipedByResume) {
  StartMachines(2);
  OnNewDriver(Gpus({2}), kWrong);
  const int run = RollOut().batch().run();
  OnNewDriver(Gpus({2}), {});
  const v1::Rollout again = TakeUp(Command::COMMAND_RESUME);
  EXPECT_EQ(again.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(again.reason(), HasSubstr(absl::StrCat("gpugate dismiss ", run)));
  EXPECT_EQ(site_->Drained(), Gpus({1, 2}));

  ASSERT_OK(coordinator_->DismissFaults(
      FromText<v1::DismissFaultsRequest>(absl::StrCat("reason: 'a loose cable' run: ", run)),
      "ann"));
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).outcome(), v1::OUTCOME_PASS);
}

TEST_F(RolloutTest, NodeThatWasSickBeforeIsSetAsideAndCanBeRepairedAfterTheEnd) {
  StartMachines(4);
  AcceptBaselineOfAll();
  machines_["gpu-01"].on = {{kOldDriver, {.gemm = 0.25}}, {kNewDriver, {.gemm = 0.25}}};
  const v1::Rollout rollout = RollOut("max_failed_nodes: 1 pairs: true controls: true", "3");
  EXPECT_EQ(rollout.state(), v1::ROLLOUT_STATE_DONE);
  EXPECT_EQ(On(kOldDriver), Gpus({1}));
  EXPECT_EQ(ThatAre(kSetAside, rollout), Gpus({1}));
  EXPECT_TRUE(rollout.nodes(0).own_fault());
  EXPECT_THAT(site_->drained["gpu-01"], ContainsRegex("before the upgrade.*gemm/bf16/8192.*25"));
  EXPECT_NE(rollout.nodes(1).pair_verdict(), 0);

  EXPECT_EQ(ThatAre(kSetAside, TakeUp(Command::COMMAND_RESUME)), Gpus({1}));
  machines_["gpu-01"].on.clear();
  EXPECT_THAT(ThatAre(kUpgraded, TakeUp(Command::COMMAND_RESUME)), SizeIs(4));
  EXPECT_THAT(site_->drained, IsEmpty());
  EXPECT_THAT(ErrorOf(Ask(Command::COMMAND_RESUME)), HasSubstr("has ended"));
}

TEST_F(RolloutTest, FleetThatIsAllSlowerThanItsAcceptedBaselineIsNotSick) {
  StartMachines(4);
  AcceptBaselineOfAll();
  drift_ = 0.25;
  EXPECT_THAT(ThatAre(kUpgraded, RollOut()), SizeIs(4));
}

TEST_F(RolloutTest, RepairedNodeIsGatedAgainstItsOldBaselineAndNotUpgradedAgain) {
  StartMachines(4);
  OnNewDriver(Gpus({4}), kSlowGemm);
  const v1::Rollout first = RollOut("max_failed_nodes: 1");
  EXPECT_THAT(ErrorOf(Ask(Command::COMMAND_RESUME, "nodes: 'gpu-03'")),
              HasSubstr("has not set gpu-03 aside"));
  OnNewDriver(Gpus({4}), {});
  const v1::Rollout rollout = TakeUp(Command::COMMAND_RESUME, "nodes: 'gpu-04'");
  EXPECT_THAT(ThatAre(kUpgraded, rollout), SizeIs(4)) << rollout.reason();
  EXPECT_THAT(VerdictOf(rollout.nodes(3).verdict()).baseline_runs(),
              ElementsAre(first.nodes(3).baseline_run()));
  EXPECT_THAT(site_->installs, SizeIs(2));
  EXPECT_THAT(site_->drained, IsEmpty());
}

TEST_F(RolloutTest, UsedUpCapNamesItsFlag) {
  StartMachines(8);
  OnNewDriver(Gpus({3, 5}), kSlowGemm);
  EXPECT_THAT(RollOut("max_failed_nodes: 2").reason(),
              HasSubstr("resume with --max-unavailable 4"));
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME, "limits { max_unavailable: '4' }").outcome(),
            v1::OUTCOME_PASS);
}

TEST_F(RolloutTest, RollbackOnFailEndsAsRolledBackIfNoOtherNodeHasTheDriver) {
  StartMachines(4);
  OnNewDriver(Gpus({1, 2, 3, 4}), kSlowGemm);
  const v1::Rollout rollout = RollOut("rollback_on_fail: true pairs: true");
  EXPECT_EQ(rollout.state(), v1::ROLLOUT_STATE_ROLLED_BACK);
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(), HasSubstr("gemm/bf16/8192 regressed"));
  EXPECT_THAT(VerdictJunit(rollout.report()), HasSubstr("<failure"));
  EXPECT_THAT(On(kOldDriver), SizeIs(4));
  EXPECT_THAT(site_->drained, IsEmpty());
  EXPECT_THAT(Held(), IsEmpty());
}

TEST_F(RolloutTest, RollbackOnFailUndoesOnlyTheFailedBatch) {
  StartMachines(6);
  OnNewDriver(Gpus({3}), kSlowGemm);
  const v1::Rollout stopped = RollOut("waves: '2,4,100%' rollback_on_fail: true");
  EXPECT_EQ(stopped.state(), v1::ROLLOUT_STATE_STOPPED);
  EXPECT_EQ(stopped.outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(ThatAre(kRestored, stopped), Gpus({3, 4}));
  EXPECT_EQ(On(kNewDriver), Gpus({1, 2}));
  EXPECT_THAT(site_->drained, IsEmpty());

  OnNewDriver(Gpus({3}), {});
  const v1::Rollout rollout = TakeUp(Command::COMMAND_RESUME);
  EXPECT_THAT(ThatAre(kUpgraded, rollout), SizeIs(6)) << rollout.reason();
}

TEST_F(RolloutTest, ControlsKeepADriftFromBeingBlamedOnTheDriver) {
  StartMachines(8);
  site_->before_install = [&] { drift_ = (1.1 * (1 + drift_)) - 1; };
  const v1::Rollout rollout = RollOut("controls: true pairs: true");
  EXPECT_THAT(ThatAre(kUpgraded, rollout), SizeIs(8)) << rollout.reason();
  EXPECT_EQ(site_->most_out, 2);
  const v1::Verdict first = VerdictOf(rollout.nodes(0).verdict());
  EXPECT_EQ(first.controls(), 6);
  EXPECT_THAT(CaveatsOf(first), ContainsRegex("controls.*gemm/bf16/8192 \\(\\+10"));
  EXPECT_THAT(CaveatsOf(VerdictOf(rollout.nodes(7).verdict())),
              HasSubstr("Too few idle like nodes were left on the old driver"));
}

TEST_F(RolloutTest, ControlsDoNotHideARegressionUnderADrift) {
  StartMachines(8);
  OnNewDriver(Gpus({1, 2}), {.gemm = 0.08});
  site_->before_install = [&] { drift_ = -0.1; };
  const v1::Rollout rollout = RollOut("controls: true");
  EXPECT_THAT(rollout.reason(), HasSubstr("gemm/bf16/8192 regressed"));
  EXPECT_NEAR(VerdictOf(rollout.verdict()).comparisons(0).slowdown(), 0.08, 1e-4);
}

TEST_F(RolloutTest, OneSlowControlExcusesNothing) {
  StartMachines(4);
  OnNewDriver(Gpus({1, 2}), {.gemm = 0.1});
  site_->before_install = [&] { machines_["gpu-04"].on[kOldDriver] = {.gemm = 0.2}; };
  EXPECT_EQ(RollOut("controls: true").outcome(), v1::OUTCOME_FAIL);
}

TEST_F(RolloutTest, BusyNodesAreNoControlsAndTheVerdictSaysSo) {
  StartMachines(6);
  site_->jobs = Gpus({3, 4});
  site_->drained["gpu-05"] = "a bad DIMM";
  machines_["gpu-06"].unseen_work = "a notebook";
  const v1::Rollout rollout = RollOut("controls: true nodes: 'gpu-01,gpu-02'");
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_PASS);
  EXPECT_THAT(CaveatsOf(VerdictOf(rollout.nodes(0).verdict())), HasSubstr("no controls"));
  EXPECT_EQ(site_->most_out, 3);
}

TEST_F(RolloutTest, ControlsShowALaunchRegressionThatItsToleranceLetsThrough) {
  StartMachines(10);
  for (auto& [node, machine] : machines_) machine.on[kNewDriver] = {.launch = 0.25};
  const v1::Rollout rollout = RollOut("controls: true");
  EXPECT_EQ(rollout.outcome(), v1::OUTCOME_FAIL);
  EXPECT_THAT(rollout.reason(), HasSubstr("launch/sync regressed"));
  EXPECT_EQ(On(kNewDriver), Gpus({1, 2}));
}

TEST_F(RolloutTest, WrongResultOnAnUpgradedControlStopsIt) {
  StartMachines(4);
  site_->after_return = [&] { OnNewDriver(Gpus({1}), kWrong); };
  EXPECT_THAT(RollOut("controls: true").reason(),
              HasSubstr("gpu-01, which is in service on the new driver"));
}

TEST_F(RolloutTest, ReportHasItsWaiversAndSlowdownsWhichSchedulesCanInherit) {
  StartMachines(4);
  AcceptBaselineOfAll();
  OnNewDriver(Gpus({1, 2, 3, 4}), {.gemm = 0.08, .launch = 0.3});
  const v1::Rollout rollout = RollOut(
      "policy { waivers { target { benchmark: 'gemm' } reason: 'known' up_to: 0.1 expire_time { "
      "seconds: 9000000000 } } "
      "waivers { target { benchmark: 'memory' } reason: 'known' expire_time { seconds: 9000000000 "
      "} } }");
  EXPECT_THAT(RolloutText(rollout),
              AllOf(ContainsRegex("Waived.*gemm/bf16/8192 [^\n]*8.0%[^\n]*known"),
                    ContainsRegex("tolerated.*launch/sync [^\n]*30"), HasSubstr("rollout accept 1"),
                    HasSubstr("rollout keep-waivers 1")));
  EXPECT_EQ(rollout.report().nodes(), 4);
  for (const auto format : {VerdictMarkdown, VerdictJunit, VerdictHtml}) {
    EXPECT_THAT(format(rollout.report()),
                AllOf(HasSubstr("4 upgraded"), HasSubstr("known"), HasSubstr("launch/sync")));
  }

  const auto scheduled_outcome = [&](const std::string& name) {
    EXPECT_TRUE(coordinator_
                    ->AddSchedule(FromText<v1::AddScheduleRequest>(
                                      "schedule { name: '" + name +
                                      "' on_change: true spec { nodes: 'gpu-01' trials: 4 } }"),
                                  "ann")
                    .ok());
    for (int second = 0; second < 3; ++second) Tick();
    return coordinator_->GetVerdict({})->verdict().outcome();
  };
  EXPECT_EQ(scheduled_outcome("before"), v1::OUTCOME_FAIL);
  ASSERT_OK(Ask(Command::COMMAND_KEEP_WAIVERS));
  RestartCoordinator();
  ASSERT_THAT(Status().kept_waivers(), SizeIs(1));
  EXPECT_EQ(Status().kept_waivers(0).stack(), "driver=580.95.05*");
  EXPECT_EQ(scheduled_outcome("kept"), v1::OUTCOME_PASS);
  ASSERT_OK(Ask(Command::COMMAND_DROP_WAIVERS));
  EXPECT_EQ(scheduled_outcome("dropped"), v1::OUTCOME_FAIL);

  ASSERT_OK(Ask(Command::COMMAND_ACCEPT));
  const auto baselines = coordinator_->ListBaselines({})->baselines();
  ASSERT_THAT(baselines, SizeIs(4));
  for (const v1::Baseline& baseline : baselines)
    EXPECT_EQ(baseline.stack().versions().at("driver"), kNewDriver);
}

}  // namespace

}  // namespace gpugate
