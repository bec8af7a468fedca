#include "coordinator/api/coordinator.h"

#include <sys/resource.h>

#include <csignal>
#include <set>
#include <thread>

#include "common/model/run_settings.h"
#include "coordinator/access/access.h"
#include "tests/support/fake_fleet.h"

namespace gpugate {
namespace {

using CoordinatorTest = FakeFleetTest;

TEST_F(CoordinatorTest, NodeDoesItsRunsOneAtATimeInOrder) {
  const auto agent = Connect("n");
  CreateRun("trials: 1");
  CreateRun("trials: 1");
  ASSERT_THAT(agent->assignments, SizeIs(1));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_QUEUED);
  EXPECT_EQ(LatestRun().create_time().seconds(), 4'000'000'000);
  Report(*agent, agent->assignments[0], 1);
  Say(*agent, "ready {}");
  EXPECT_EQ(agent->assignments.back().run(), 2);
}

TEST_F(CoordinatorTest, AsksOnlyForMissingTrialsAfterARestartAndStoresEachOnce) {
  auto agent = Connect("n");
  CreateRun("trials: 3");
  const v1::Assignment work = agent->assignments.at(0);
  Report(*agent, work, 2);
  Restart();
  agent = Connect("n");
  EXPECT_THAT(agent->assignments.at(0).trials(), ElementsAre(1, 3));
  for (const int number : {2, 1, 1, 3}) Report(*agent, work, number);
  EXPECT_THAT(agent->receipts, SizeIs(4));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_DONE);
  EXPECT_EQ(LatestRun().tasks(0).trials_done(), 3);
}

TEST_F(CoordinatorTest, RejectsTrialsThatItDidNotAskFor) {
  const auto agent = Connect("n");
  const auto other = Connect("other");
  CreateRun("nodes: 'n'");
  v1::Assignment work = agent->assignments.at(0);
  Report(*other, work, 1);
  EXPECT_THAT(other->receipts.at(0).rejection(), HasSubstr("never assigned"));
  Report(*agent, work, 1, "measurements { benchmark { name: 'x' } status: STATUS_OK samples: -1 }");
  EXPECT_THAT(agent->receipts.at(0).rejection(), HasSubstr("malformed"));
  work.set_run_key("of another database");
  Report(*agent, work, 1);
  EXPECT_THAT(agent->receipts.at(1).rejection(), HasSubstr("never assigned"));
  EXPECT_EQ(LatestRun().tasks(0).trials_done(), 0);
}

TEST_F(CoordinatorTest, DropsASilentAgentAndLaterGivesUpOnItsRun) {
  const auto silent = Connect("silent");
  const auto alive = Connect("alive");
  CreateRun("trials: 1");
  Report(*alive, alive->assignments.at(0), 1);
  Pass(absl::Seconds(20));
  Say(*alive, "heartbeat {}");
  Pass(absl::Seconds(20));
  EXPECT_THAT(ErrorOf(alive->closed), IsEmpty());
  EXPECT_THAT(ErrorOf(silent->closed), HasSubstr("silent"));

  coordinator_->OnClosed("silent", *silent);
  Pass(absl::Minutes(14));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_RUNNING);
  Pass(absl::Minutes(1));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_INCOMPLETE);
}

TEST_F(CoordinatorTest, AgentThatItKeepsWaitingIsNotSilent) {
  const auto agent = Connect("n");
  agent->kept_waiting = true;
  Pass(absl::Minutes(1));
  EXPECT_THAT(ErrorOf(agent->closed), IsEmpty());
}

TEST_F(CoordinatorTest, ItsOwnDowntimeDoesNotCountAgainstANode) {
  Connect("n");
  CreateRun("");
  steady_ += absl::Hours(5);
  Restart();
  Pass(absl::Minutes(1));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_RUNNING);
}

TEST_F(CoordinatorTest, WrongClocksTimeNothingOutAndDateNoTrial) {
  const auto agent = Connect("n");
  CreateRun("");
  wall_ += absl::Hours(1000);
  Pass(absl::Seconds(1));
  EXPECT_THAT(ErrorOf(agent->closed), IsEmpty());
  Report(*agent, agent->assignments.at(0), 1, "start_time { seconds: 7 }");
  EXPECT_EQ(coordinator_->ListTrials({})->trials(0).start_time().seconds(),
            absl::ToUnixSeconds(wall_));
}

TEST_F(CoordinatorTest, TrialThatKeepsTakingItsNodeDownIsGivenUp) {
  Connect("n");
  CreateRun("");
  for (int reboot = 0; reboot < 9; ++reboot) Connect("n");
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_RUNNING);
  Connect("n");
  EXPECT_EQ(LatestRun().tasks(0).error(), "it went away 10 times without finishing a trial");
}

TEST_F(CoordinatorTest, BusyNodeIsAskedAgainAndThenGivenUp) {
  const auto agent = Connect("n");
  CreateRun("");
  Refuse(*agent, "busy: true reason: 'busy: a job'");
  EXPECT_THAT(agent->assignments, SizeIs(1));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_QUEUED);
  Pass(absl::Minutes(15));
  Refuse(*agent, "busy: true reason: 'busy: a job'");
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_INCOMPLETE);
}

TEST_F(CoordinatorTest, RefusesWhatIsPastALimitOrCouldLoadOrWriteAFile) {
  const auto agent = Connect("n");
  for (const char* name :
       {"LD_PRELOAD", "NCCL_NET_PLUGIN", "NCCL_TUNER_PLUGIN", "NCCL_NET", "NCCL_DEBUG_FILE",
        "NCCL_TOPO_DUMP_FILE", "NCCL_CONF_FILE", "NCCL_COMM_ID", "CUDA_INJECTION64_PATH"}) {
    EXPECT_THAT(ErrorOf(TryRun(absl::StrFormat("settings { key: '%s' value: 'x' }", name))),
                HasSubstr("cannot set"));
  }
  EXPECT_FALSE(CheckRunSetting("NCCL_ALGO", "../x").ok());
  EXPECT_THAT(ErrorOf(TryRun("trials: 1001")), HasSubstr("1 to 1000"));
  for (int run = 0; run < 100; ++run) CreateRun("");
  EXPECT_EQ(TryRun(""),
            absl::ResourceExhaustedError("101 runs queued on n are more than the limit of 100"));
  EXPECT_EQ(LatestRun().id(), 100);
  EXPECT_TRUE(absl::IsResourceExhausted(
      SayHello(agent, "n", "labels { key: 'k' value: '" + std::string(1000, 'x') + "' }")));
}

TEST(AccessLimitTest, CallerGetsABurstAndThenTheSteadyRate) {
  const auto access = Access::Open("").value();
  const auto admitted = [&](const char* name, int second) {
    int count = 0;
    while (access->Admit({.name = name}, absl::FromUnixSeconds(second)).ok()) ++count;
    return count;
  };
  EXPECT_EQ(admitted("ann", 1), 2000);
  EXPECT_EQ(admitted("ann", 2), 200);
  EXPECT_EQ(admitted("bob", 2), 2000);
}

// Under ThreadSanitizer, this is the test of the locks.
TEST_F(CoordinatorTest, StoresEveryTrialOnceFromManyThreadsAtOnce) {
  std::vector<FakeAgent> agents(8);
  for (size_t i = 0; i < agents.size(); ++i) agents[i] = Connect(absl::StrCat("n", i));
  CreateRun("trials: 20");
  {
    const std::jthread maintenance([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        EXPECT_TRUE(coordinator_->MaintainNodes().ok() && coordinator_->MaintainSchedules().ok());
        EXPECT_TRUE(coordinator_->Backup({}, "ann").ok());
        EXPECT_TRUE(
            coordinator_->Gate(FromText<v1::GateRequest>("candidate: 'run=1'"), "ann").ok());
      }
    });
    std::vector<std::jthread> workers;
    workers.reserve(agents.size());
    for (const FakeAgent& agent : agents) workers.emplace_back([&] { Work(*agent); });
  }
  const v1::Run run = LatestRun();
  EXPECT_THAT(run.tasks(), Each(testing::Property(&v1::Task::trials_done, 20)));
}

TEST_F(CoordinatorTest, LiveNameIsKeptForItsOwnAgent) {
  const auto first = Connect("n");
  const auto second = std::make_shared<FakeLink>();
  second->node = "n";
  EXPECT_THAT(ErrorOf(SayHello(second, "stranger")), HasSubstr("another agent is live"));
  ASSERT_OK(SayHello(second, "n"));
  EXPECT_FALSE(first->closed.ok());
  coordinator_->OnClosed("n", *first);
  EXPECT_TRUE(coordinator_->ListNodes({})->nodes(0).online());
}

TEST_F(CoordinatorTest, PagesHoldEveryTrialOnce) {
  const std::vector agents = {Connect("a"), Connect("b")};
  CreateRun("trials: 70");
  for (const auto& agent : agents) {
    for (int number = 1; number <= 70; ++number) Report(*agent, agent->assignments.at(0), number);
  }
  std::vector<std::pair<std::string, int>> seen;
  v1::ListTrialsRequest request;
  do {
    const v1::ListTrialsResponse page = coordinator_->ListTrials(request).value();
    for (const v1::Trial& trial : page.trials()) seen.emplace_back(trial.node(), trial.number());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  EXPECT_THAT(seen, SizeIs(140));
  EXPECT_THAT(std::set(seen.begin(), seen.end()), SizeIs(140));
}

TEST_F(CoordinatorTest, RefusesANewerOrForeignDatabaseUntouched) {
  if (options_.database) GTEST_SKIP() << "this is about SQLite's file";
  coordinator_.reset();
  const std::filesystem::path file = folder_.path() / "gpugate.db";
  const auto expect_refusal = [&](const std::string& cause) {
    const std::string before = ReadFile(file).value();
    EXPECT_THAT(ErrorOf(Open()), HasSubstr(cause));
    EXPECT_TRUE(ReadFile(file).value() == before);
  };
  ASSERT_OK(SqliteDatabase::Open(file).value()->ExecuteScript("PRAGMA user_version = 999"));
  expect_refusal("schema version 999");
  ASSERT_OK(SqliteDatabase::Open(file).value()->ExecuteScript("PRAGMA application_id = 1"));
  expect_refusal("not gpugate's database");
  WriteFile(file, std::string(4096, 'x'));
  expect_refusal("not a database");
  WriteFile(file, "");
  expect_refusal("it is empty");
}

TEST_F(CoordinatorTest, StartsAfreshOnceTheDatabaseIsMovedAwayWithoutItsLog) {
  if (options_.database) GTEST_SKIP() << "this is about SQLite's file";
  Connect("n");
  const std::string log = ReadFile(folder_.path() / "gpugate.db-wal").value();
  coordinator_.reset();
  std::filesystem::remove(folder_.path() / "gpugate.db");
  WriteFile(folder_.path() / "gpugate.db-wal", log);
  Restart();
  EXPECT_EQ(coordinator_->ListNodes({})->nodes_size(), 0);
}

TEST_F(CoordinatorTest, RunBlamesTheDiskWhenThatKeepsTheAgentsOut) {
  if (options_.database) GTEST_SKIP() << "this is about SQLite's file";
  EXPECT_THAT(ErrorOf(TryRun("")), HasSubstr("no node is online"));
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit no_room = {.rlim_cur = 1, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const auto link = std::make_shared<FakeLink>();
  link->node = "n";
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &no_room), 0);
  const absl::Status hello = SayHello(link, "n");
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::signal(SIGXFSZ, handler);
  ASSERT_FALSE(hello.ok());
  EXPECT_THAT(ErrorOf(TryRun("")), HasSubstr("cannot store what its agents send"));
  EXPECT_THAT(ErrorOf(TryRun("")), HasSubstr(std::string(hello.message())));
  Connect("n");
  CreateRun("");
}

TEST_F(CoordinatorTest, OldRunsShrinkToTheirMediansAndAreJudgedAsBefore) {
  options_.keep_samples = absl::Hours(24);
  Restart();
  const FakeAgent agent = Connect("n");
  for (const double rate : {100, 80}) {
    CreateRun("");
    Work(*agent, rate);
    Pass(absl::Seconds(1));
  }
  const auto first_trial = [this] {
    return coordinator_->ListTrials(FromText<v1::ListTrialsRequest>("run: 1"))->trials(0);
  };
  const auto worst = [this] {
    const auto gate = coordinator_->Gate(
        FromText<v1::GateRequest>("baseline: 'run=1' candidate: 'run=2'"), "ann");
    return gate.value().verdict().comparisons(0).SerializeAsString();
  };
  const std::string before = worst();
  Pass(absl::Hours(23));
  EXPECT_FALSE(first_trial().medians_only());
  Pass(absl::Hours(2));
  EXPECT_TRUE(first_trial().medians_only());
  EXPECT_THAT(first_trial().measurements(0).samples(), ElementsAre(100.1));
  EXPECT_EQ(worst(), before);
}

TEST(StoreTest, FileTooLargeToReadWholeIsStillRefusedIfItsOtherTablesAreDamaged) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::filesystem::path file = folder.path() / "gpugate.db";
  ASSERT_OK(Store::Open(file));
  ASSERT_OK(Store::Open(file, {.most_checked = 0}));
  std::string damaged = ReadFile(file).value();
  damaged.replace(8192, 8192, 8192, 'x');
  WriteFile(file, damaged);
  EXPECT_THAT(Store::Open(file, {.most_checked = 0}).status().message(), HasSubstr("is damaged"));
  EXPECT_TRUE(ReadFile(file).value() == damaged);
}

}  // namespace
}  // namespace gpugate
