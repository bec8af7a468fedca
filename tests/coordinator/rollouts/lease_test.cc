// Who may act on a rollout's nodes, and when.

#include "coordinator/api/config.h"
#include "tests/support/fake_rollout.h"

namespace gpugate {
namespace {

class LeaseTest : public FakeRolloutTest {
 protected:
  // Returns the actor just before it tells the coordinator that it begins its first upgrade.
  std::unique_ptr<RolloutActor> StartUntilUpgrade() {
    EXPECT_EQ(Start(), absl::OkStatus());
    TickUntil([&] {
      return Status().batch().step() == v1::ROLLOUT_STEP_CHANGE_DRIVER && actor_->has_news();
    });
    return std::move(actor_);
  }

  void TickFor(int seconds) {
    for (int second = 0; second < seconds; ++second) Tick();
  }

  absl::Status Store(const v1::Rollout& rollout) {
    v1::SaveRolloutRequest request;
    request.mutable_rollout()->set_progress(rollout.SerializeAsString());
    return coordinator_->SaveRollout(request, "eve").status();
  }

  static v1::Rollout Record(const std::string& node, const std::string& more = "") {
    return FromText<v1::Rollout>(
        absl::StrFormat("spec { driver: '580' trials: 4 max_unavailable: 2 drain_timeout { "
                        "seconds: 1 } upgrade_timeout { seconds: 1 } } "
                        "backend: ROLLOUT_BACKEND_COMMANDS state: ROLLOUT_STATE_RUNNING lease { "
                        "by_coordinator: true } "
                        "nodes { name: '%s' wave: 1 state: ROLLOUT_NODE_STATE_PENDING service: "
                        "SERVICE_IN from_driver: '570' %s }",
                        node, more));
  }
};

TEST_F(LeaseTest, StatusSaysWithinHalfAMinuteThatTheHolderIsGone) {
  StartMachines(2);
  ASSERT_OK(Start());
  TickFor(5);
  std::unique_ptr<RolloutActor> silent = std::move(actor_);
  TickFor(29);
  EXPECT_EQ(Status().state(), v1::ROLLOUT_STATE_STOPPED);
  EXPECT_THAT(Status().reason(), HasSubstr("has died, or cannot reach the coordinator"));

  // It was only cut off.
  actor_ = std::move(silent);
  EXPECT_EQ(Follow().state(), v1::ROLLOUT_STATE_DONE);
}

TEST_F(LeaseTest, RollbackWaitsForAnUpgradeThatIsStillWorking) {
  StartMachines(2);
  const std::unique_ptr<RolloutActor> first = StartUntilUpgrade();
  site_->before_install = [&] {
    const auto once = std::exchange(site_->before_install, nullptr);
    ASSERT_OK(Ask(Command::COMMAND_ROLLBACK));
    TickFor(400);
    EXPECT_THAT(Status().waiting_for(), HasSubstr("the end of what process"));
    EXPECT_THAT(site_->installs, IsEmpty());
    EXPECT_EQ(site_->Drained(), Gpus({1, 2}));
  };
  ASSERT_OK(first->Turn());
  ASSERT_OK(first->Turn());
  EXPECT_EQ(Follow().state(), v1::ROLLOUT_STATE_ROLLED_BACK);
  EXPECT_THAT(site_->installs, SizeIs(2));
  EXPECT_EQ(On(kOldDriver), Gpus({1, 2}));
  EXPECT_THAT(site_->drained, IsEmpty());
}

TEST_F(LeaseTest, RollbackWaitsForAnUpgradeThatLandsAfterItsCommandHasReturned) {
  StartMachines(2);
  actor_ = StartUntilUpgrade();
  const auto install = std::exchange(site_->install, [](const std::string&, const std::string&) {});
  TickFor(5);
  site_->install = install;
  ASSERT_OK(Ask(Command::COMMAND_ROLLBACK));
  TickFor(100);
  EXPECT_THAT(Status().waiting_for(), HasSubstr("may still get driver 580.95.05"));
  for (const std::string& node : Gpus({1, 2})) Boot(node, kNewDriver);
  EXPECT_EQ(Follow().state(), v1::ROLLOUT_STATE_ROLLED_BACK);
  EXPECT_EQ(On(kOldDriver), Gpus({1, 2}));
}

TEST_F(LeaseTest, SuccessorOnTheSameMachineSeesAtOnceThatAnActionIsOver) {
  StartMachines(2);
  ASSERT_OK(StartUntilUpgrade()->Turn());
  const absl::Time death = wall_;
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).state(), v1::ROLLOUT_STATE_DONE);
  EXPECT_LT(wall_ - death, absl::Seconds(100));
  EXPECT_THAT(site_->installs, SizeIs(1));
  EXPECT_TRUE(std::filesystem::is_empty(lock_folder_));
}

TEST_F(LeaseTest, SuccessorElsewhereWaitsForTheActionsDeadlineEvenOverARestart) {
  StartMachines(2);
  ASSERT_OK(StartUntilUpgrade()->Turn());
  RestartCoordinator();
  lock_folder_ = folder_.path() / "elsewhere";
  ASSERT_OK(Ask(Command::COMMAND_RESUME));
  TickFor(190);
  EXPECT_TRUE(Status().has_action());
  EXPECT_EQ(Follow().state(), v1::ROLLOUT_STATE_DONE);
  EXPECT_THAT(site_->installs, SizeIs(1));
}

TEST_F(LeaseTest, PersonMaySayThatAnActionIsOver) {
  StartMachines(2);
  ASSERT_OK(StartUntilUpgrade()->Turn());
  lock_folder_ = folder_.path() / "elsewhere";
  ASSERT_OK(Ask(Command::COMMAND_RESUME, "force: true"));
  EXPECT_FALSE(Status().has_action());
  EXPECT_EQ(coordinator_->ListAudit({})->entries(0).action(), "resume by force");
}

TEST_F(LeaseTest, HolderThatWasReplacedBeginsNothing) {
  StartMachines(2);
  const std::unique_ptr<RolloutActor> first = StartUntilUpgrade();
  ASSERT_OK(Ask(Command::COMMAND_ABORT));
  ASSERT_OK(first->Turn());
  EXPECT_FALSE(first->has_news());
  EXPECT_THAT(site_->installs, IsEmpty());
  EXPECT_EQ(Held(), Gpus({1, 2}));
}

TEST_F(LeaseTest, RestartBeforeEveryStepRepeatsNoRunAndNoUpgrade) {
  StartMachines(4);
  ASSERT_OK(Start("pairs: true"));
  int steps = 0;
  TickUntil([&] {
    if (Status().steps() != steps) RestartCoordinator();
    steps = Status().steps();
    return !Status().has_lease();
  });
  EXPECT_EQ(Status().state(), v1::ROLLOUT_STATE_DONE);
  EXPECT_THAT(site_->installs, ElementsAre(Gpus({1, 2}), Gpus({3, 4})));
  EXPECT_EQ(LatestRun().id(), 8);
}

TEST_F(LeaseTest, PauseKeepsTheStepsRun) {
  StartMachines(2);
  ASSERT_OK(Start());
  TickUntil([&] {
    return Status().batch().step() == v1::ROLLOUT_STEP_GATE && Status().batch().run() != 0;
  });
  ASSERT_OK(Ask(Command::COMMAND_PAUSE));
  EXPECT_EQ(Follow().reason(), "paused");
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).state(), v1::ROLLOUT_STATE_DONE);
  EXPECT_EQ(LatestRun().id(), 2);
}

TEST_F(LeaseTest, BackEndThatIsAwayGetsTenMinutes) {
  StartMachines(2);
  site_->drain_status = absl::UnavailableError("no route to the API server");
  ASSERT_OK(Start());
  TickFor(590);
  EXPECT_EQ(Status().state(), v1::ROLLOUT_STATE_RUNNING);
  const v1::Rollout rollout = Follow();
  EXPECT_EQ(rollout.reason(), "no route to the API server");
  EXPECT_EQ(rollout.action_error(), "no route to the API server");
  site_->drain_status = absl::OkStatus();
  EXPECT_EQ(TakeUp(Command::COMMAND_RESUME).state(), v1::ROLLOUT_STATE_DONE);
}

TEST_F(LeaseTest, RecordFromACallerIsCheckedAndGetsNoLease) {
  StartMachines(1);
  EXPECT_THAT(ErrorOf(Store(Record("--help"))), HasSubstr("would be taken for an option"));
  EXPECT_THAT(ErrorOf(Store(Record("a,b"))), HasSubstr("letters, digits"));
  EXPECT_THAT(ErrorOf(Store(Record("gpu-01", "driver_label { key: 'node-role.kubernetes.io/x' }"))),
              HasSubstr("never changes the label"));
  v1::Rollout record = Record("gpu-01");
  record.mutable_nodes(0)->set_from_driver("latest");
  EXPECT_THAT(ErrorOf(Store(record)), HasSubstr("is not a version"));
  record.mutable_spec()->set_driver("580 --force");
  EXPECT_THAT(ErrorOf(Store(record)), HasSubstr("580 --force\" is not a version"));

  ASSERT_OK(Store(Record("all")));
  EXPECT_FALSE(Status().has_lease());
  const auto resume = FromText<Command>("id: 1 command: COMMAND_RESUME");
  EXPECT_THAT(ErrorOf(coordinator_->rollouts().ChangeRollout(resume, "eve")),
              HasSubstr("not set up to act"));
  options_.config.rollout.commands = folder_.path() / "commands.yaml";
  RestartCoordinator();
  EXPECT_THAT(ErrorOf(coordinator_->rollouts().ChangeRollout(resume, "eve")),
              HasSubstr("no agent has ever reported as \"all\""));
}

TEST_F(LeaseTest, ConfigFileChoosesOneWayToAct) {
  const auto load = [&](const std::string& text) {
    WriteFile(folder_.path() / "config.yaml", text);
    return LoadConfig(folder_.path() / "config.yaml");
  };
  WriteFile(folder_.path() / "site.yaml",
            "{drain: [env], upgrade: [env], rollback: [env], resume: [env]}");
  EXPECT_EQ(load("rollout: {commands: site.yaml}")->rollout.commands, folder_.path() / "site.yaml");
  EXPECT_TRUE(load("rollout: {kubernetes: true}")->rollout.kubernetes);
  EXPECT_THAT(ErrorOf(load("rollout: {commands: site.yaml, kubernetes: true}")),
              HasSubstr("not both"));
  EXPECT_THAT(ErrorOf(load("rollout: {kubernetes: maybe}")),
              HasSubstr(":1: kubernetes is true or false"));
  EXPECT_THAT(ErrorOf(load("rollout: {commands: absent.yaml}")), HasSubstr("absent.yaml"));
}

}  // namespace

}  // namespace gpugate
