#include "coordinator/coordinator.h"

#include <set>

#include "absl/strings/str_format.h"
#include "common/files.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

// Abseil's SimulatedClock is not in its installed libraries.
class FakeClock : public absl::Clock {
 public:
  absl::Time TimeNow() override { return now_; }
  void Sleep(absl::Duration duration) override { now_ += duration; }
  void SleepUntil(absl::Time time) override { now_ = time; }
  bool AwaitWithDeadline(absl::Mutex* /*mutex*/, const absl::Condition& condition,
                         absl::Time /*deadline*/) override {
    return condition.Eval();
  }

 private:
  absl::Time now_ = absl::FromUnixSeconds(4'000'000'000);
};

class FakeLink : public AgentLink {
 public:
  void Send(v1::AttachResponse message) override {
    if (message.has_assignment()) assignments.push_back(message.assignment());
    if (message.has_receipt()) receipts.push_back(message.receipt());
  }
  void Close(const absl::Status& reason) override { closed = reason; }

  std::string node;
  std::vector<v1::Assignment> assignments;
  std::vector<v1::Receipt> receipts;
  absl::Status closed;
};

class CoordinatorTest : public testing::Test {
 protected:
  CoordinatorTest() { Restart(); }

  absl::StatusOr<std::unique_ptr<Coordinator>> Open() {
    coordinator_.reset();
    return Coordinator::Open(
        {.state_dir = folder_.path(), .node_timeout = absl::Minutes(15), .clock = &clock_});
  }
  void Restart() { coordinator_ = Open().value(); }

  absl::Status SayHello(const std::shared_ptr<FakeLink>& link, const std::string& id) {
    return coordinator_->OnHello(
        FromText<v1::Hello>(absl::StrFormat("node: '%s' agent_id: '%s'", link->node, id)), link);
  }
  std::shared_ptr<FakeLink> Connect(const std::string& node) {
    auto link = std::make_shared<FakeLink>();
    link->node = node;
    EXPECT_EQ(SayHello(link, node), absl::OkStatus());
    Say(*link, "ready {}");
    return link;
  }
  void Say(FakeLink& link, const std::string& text) {
    ASSERT_OK(coordinator_->OnMessage(link.node, link, FromText<v1::AttachRequest>(text)));
  }
  void Report(FakeLink& link, const v1::Assignment& work, int number,
              const std::string& more = "") {
    Say(link, absl::StrFormat("trial { run_key: '%s' trial { run: %d node: '%s' number: %d %s } }",
                              work.run_key(), work.run(), link.node, number, more));
  }
  void CreateRun(const std::string& spec) {
    ASSERT_OK(coordinator_->CreateRun(FromText<v1::CreateRunRequest>("spec {" + spec + "}")));
  }
  v1::Run LatestRun() { return coordinator_->GetRun({})->run(); }
  void Pass(absl::Duration time) {
    clock_.Sleep(time);
    ASSERT_OK(coordinator_->Tick());
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  FakeClock clock_;
  std::unique_ptr<Coordinator> coordinator_;
};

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

TEST_F(CoordinatorTest, ItsOwnDowntimeDoesNotCountAgainstANode) {
  Connect("n");
  CreateRun("");
  clock_.Sleep(absl::Hours(5));
  Restart();
  Pass(absl::Minutes(1));
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_RUNNING);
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
  coordinator_.reset();
  const std::filesystem::path file = folder_.path() / "gpugate.db";
  const auto expect_refusal = [&](const std::string& cause) {
    const std::string before = ReadFile(file).value();
    EXPECT_THAT(ErrorOf(Open()), HasSubstr(cause));
    EXPECT_TRUE(ReadFile(file).value() == before);
  };
  ASSERT_OK(Database::Open(file)->ExecuteScript("PRAGMA user_version = 999"));
  expect_refusal("schema version 999");
  ASSERT_OK(Database::Open(file)->ExecuteScript("PRAGMA application_id = 1"));
  expect_refusal("not gpugate's database");
  WriteFile(file, std::string(4096, 'x'));
  expect_refusal("not a database");
}

}  // namespace
}  // namespace gpugate
