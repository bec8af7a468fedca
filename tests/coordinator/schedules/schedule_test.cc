#include "coordinator/schedules/cron.h"
#include "coordinator/schedules/schedule_file.h"
#include "tests/support/fake_fleet.h"

namespace gpugate {
namespace {

std::string NextOf(const char* cron, const char* after, const char* zone_name = "UTC") {
  absl::TimeZone zone;
  absl::Time time;
  EXPECT_TRUE(absl::LoadTimeZone(zone_name, &zone));
  EXPECT_TRUE(absl::ParseTime("%Y-%m-%d %H:%M%Ez", after, &time, nullptr));
  const Cron parsed = Cron::Parse(cron).value();
  const absl::Time next = parsed.Next(time, zone);
  EXPECT_EQ(parsed.Latest(next + absl::Seconds(59), zone), next);
  EXPECT_LE(parsed.Latest(next - absl::Seconds(1), zone), time);
  return absl::FormatTime("%a %Y-%m-%d %H:%M", next, zone);
}

TEST(CronTest, FiresAsCrontabDoes) {
  EXPECT_EQ(NextOf("0 3 * * *", "2026-01-01 03:00Z"), "Fri 2026-01-02 03:00");
  EXPECT_EQ(NextOf("*/20 9-17 * * MON-fri", "2026-01-02 17:45Z"), "Mon 2026-01-05 09:00");
  EXPECT_EQ(NextOf("0 0 * * 7", "2026-01-01 00:00Z"), "Sun 2026-01-04 00:00");
  EXPECT_EQ(NextOf("@monthly", "2026-12-25 00:00Z"), "Fri 2027-01-01 00:00");
  EXPECT_EQ(NextOf("0 0 29 feb *", "2026-01-01 00:00Z"), "Tue 2028-02-29 00:00");
  // A day and a weekday: either will do.
  EXPECT_EQ(NextOf("0 0 13 * fri", "2026-01-09 00:00Z"), "Tue 2026-01-13 00:00");
}

TEST(CronTest, FiresOnceOnTheNightsWhenClocksChange) {
  if (absl::TimeZone zone; !absl::LoadTimeZone("Europe/Paris", &zone)) GTEST_SKIP() << "no tzdata";
  EXPECT_EQ(NextOf("30 2 * * *", "2026-03-29 00:00+01:00", "Europe/Paris"), "Sun 2026-03-29 03:00");
  EXPECT_EQ(NextOf("30 2 * * *", "2026-10-25 02:30+02:00", "Europe/Paris"), "Mon 2026-10-26 02:30");
}

TEST(CronTest, NamesWhatIsWrong) {
  EXPECT_THAT(ErrorOf(Cron::Parse("0 3 * *")), HasSubstr("not five fields"));
  EXPECT_THAT(ErrorOf(Cron::Parse("0 24 * * *")), HasSubstr("\"24\" for the hour"));
  EXPECT_THAT(ErrorOf(Cron::Parse("*/0 * * * *")), HasSubstr("for the minute"));
  EXPECT_THAT(ErrorOf(Cron::Parse("0 0 30 2 *")), HasSubstr("never fires"));
}

class ScheduleTest : public FakeFleetTest {
 protected:
  absl::Status TryAdd(const std::string& text) {
    return coordinator_
        ->AddSchedule(FromText<v1::AddScheduleRequest>("schedule { name: 's' " + text + "}"), "ann")
        .status();
  }
  void Add(const std::string& text) {
    ASSERT_OK(TryAdd(text));
    Tick();
  }
  void Tick() { Pass(absl::Seconds(1)); }

  void Upgrade(FakeLink& agent, const std::string& driver) {
    Say(agent, Inventory(agent.node, driver));
    Tick();
  }

  v1::Outcome OutcomeOn(const std::string& node) {
    const auto stored =
        coordinator_->GetVerdict(FromText<v1::GetVerdictRequest>("node: '" + node + "'"));
    return stored.ok() ? stored->verdict().outcome() : v1::OUTCOME_UNSPECIFIED;
  }

  std::vector<std::string> NodesWithBaseline() {
    std::vector<std::string> nodes;
    const v1::ListBaselinesResponse list = coordinator_->ListBaselines({}).value();
    for (const v1::Baseline& baseline : list.baselines()) nodes.push_back(baseline.node());
    return nodes;
  }
};

TEST_F(ScheduleTest, CronWaitsForItsTimeAndMissedFiringsBecomeOneRun) {
  auto agent = Connect("n");
  Add("cron: '0 8 * * *'");
  Pass(absl::Minutes(53));
  EXPECT_THAT(agent->assignments, IsEmpty());
  Pass(absl::Minutes(1));
  ASSERT_THAT(agent->assignments, SizeIs(1));
  EXPECT_EQ(LatestRun().created_by(), "schedule:s");
  Work(*agent);

  wall_ += absl::Hours(24 * 5);
  Restart();
  agent = Connect("n");
  for (int i = 0; i < 3; ++i) Tick();
  Work(*agent);
  for (int i = 0; i < 3; ++i) Tick();
  EXPECT_EQ(LatestRun().id(), 2);
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_PASS);
}

TEST_F(ScheduleTest, SlowNodeNeverGetsASecondRun) {
  const auto agent = Connect("n");
  Add("every { seconds: 5 }");
  for (int i = 0; i < 5; ++i) Pass(absl::Seconds(5));
  EXPECT_EQ(LatestRun().id(), 1);
}

TEST_F(ScheduleTest, CapHoldsAndStarvesNobody) {
  const std::vector agents = {Connect("a"), Connect("b"), Connect("c")};
  Add("every { seconds: 1 } max_nodes: 2");
  EXPECT_THAT(agents[2]->assignments, IsEmpty());
  EXPECT_EQ(coordinator_->ListSchedules({})->schedules(0).running_nodes(), 2);
  Work(*agents[0]);
  Tick();
  EXPECT_THAT(agents[0]->assignments, SizeIs(1));
  EXPECT_THAT(agents[2]->assignments, SizeIs(1));
}

TEST_F(ScheduleTest, GivesWayToABusyNodeWithoutATraceAndComesBack) {
  const auto agent = Connect("n");
  Add("on_change: true");
  EXPECT_TRUE(agent->assignments.at(0).give_way());
  Refuse(*agent, "busy: true reason: 'busy: a job'");
  for (int i = 0; i < 3; ++i) Tick();
  EXPECT_THAT(agent->assignments, SizeIs(1));
  EXPECT_THAT(coordinator_->ListRuns({})->runs(), IsEmpty());
  EXPECT_EQ(coordinator_->ListNodes({})->nodes(0).busy(), "busy: a job");
  Pass(absl::Minutes(10));
  EXPECT_THAT(agent->assignments, SizeIs(2));
}

TEST_F(ScheduleTest, UpgradeIsJudgedAgainstTheNodesOwnBaseline) {
  const auto agent = Connect("n");
  Add("on_change: true");
  Work(*agent);
  Pass(absl::Seconds(20));
  EXPECT_THAT(NodesWithBaseline(), ElementsAre("n"));
  EXPECT_THAT(agent->assignments, SizeIs(1));

  Upgrade(*agent, "580");
  Work(*agent, 94, "580");
  Tick();
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_FAIL);
  Upgrade(*agent, "570");
  Work(*agent);
  Tick();
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_PASS);
}

TEST_F(ScheduleTest, NodeThatWasLostInMidRunIsMeasuredWhenItIsBack) {
  auto agent = Connect("n");
  Add("on_change: true");
  coordinator_->OnClosed("n", *agent);
  Pass(absl::Minutes(16));
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_INCONCLUSIVE);
  agent = Connect("n");
  Tick();
  EXPECT_THAT(agent->assignments, SizeIs(1));
}

TEST_F(ScheduleTest, UndecidedNodeIsMeasuredAgainBeforeItsVerdict) {
  const auto agent = Connect("n");
  Add("on_change: true");
  Work(*agent);
  Tick();
  Upgrade(*agent, "580");
  Work(*agent, 97.1, "580");
  Tick();
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_UNSPECIFIED);
  ASSERT_THAT(agent->assignments, SizeIs(3));
  EXPECT_THAT(agent->assignments.back().benchmarks(), ElementsAre("gemm"));
  Work(*agent, 100, "580");
  Tick();
  EXPECT_EQ(OutcomeOn("n"), v1::OUTCOME_PASS);
}

TEST_F(ScheduleTest, NewNodeMustPassAgainstItsModelsAcceptedBaseline) {
  const auto known = Connect("known");
  CreateRun("");
  Work(*known);
  ASSERT_OK(coordinator_->AcceptBaseline({}, "ann"));
  const auto healthy = Connect("healthy");
  const auto slow = Connect("slow");
  Add("on_change: true spec { nodes: 'healthy,slow' }");
  Work(*healthy, 99.5);
  Work(*slow, 75);
  Tick();
  EXPECT_THAT(NodesWithBaseline(), ElementsAre("healthy", "known"));
  EXPECT_EQ(OutcomeOn("slow"), v1::OUTCOME_FAIL);
}

TEST_F(ScheduleTest, OnceAgentIsDismissedOnlyAfterItsVerdict) {
  Add("on_change: true");
  const auto agent = Connect("n", "once: true");
  Tick();
  Tick();
  EXPECT_FALSE(agent->dismissed);
  Work(*agent);
  Tick();
  EXPECT_TRUE(agent->dismissed);
  EXPECT_THAT(NodesWithBaseline(), ElementsAre("n"));
}

TEST_F(ScheduleTest, PausedOrHeldNodesAreLeftAlone) {
  const auto held = Connect("held");
  const auto other = Connect("other");
  const auto hold = FromText<v1::SaveRolloutRequest>("rollout { held_nodes: 'held' }");
  ASSERT_OK(coordinator_->SaveRollout(hold, "ann"));
  EXPECT_EQ(ErrorOf(coordinator_->SaveRollout(hold, "bob")), "rollout 1 holds held");
  Add("on_change: true paused: true");
  EXPECT_THAT(other->assignments, IsEmpty());
  ASSERT_OK(coordinator_->PauseSchedule(FromText<v1::PauseScheduleRequest>("name: 's'"), "ann"));
  Tick();
  EXPECT_THAT(other->assignments, SizeIs(1));
  EXPECT_THAT(held->assignments, IsEmpty());
}

TEST_F(ScheduleTest, FileDecidesItsOwnSchedulesAndNoOthers) {
  Add("every { seconds: 60 }");
  const auto file = folder_.path() / "schedules.yaml";
  WriteFile(
      file,
      "schedules:\n- {name: night, cron: '@daily', max_nodes: 4}\n- {name: up, on_change: true}\n");
  options_.schedules = LoadSchedules(file).value();
  Restart();
  EXPECT_THAT(coordinator_->ListSchedules({})->schedules(), SizeIs(3));
  EXPECT_THAT(ErrorOf(coordinator_->RemoveSchedule(
                  FromText<v1::RemoveScheduleRequest>("name: 'up'"), "ann")),
              HasSubstr("--schedules"));
  options_.schedules.pop_back();
  Restart();
  const v1::ListSchedulesResponse list = coordinator_->ListSchedules({}).value();
  ASSERT_THAT(list.schedules(), SizeIs(2));
  EXPECT_EQ(list.schedules(0).max_nodes(), 4);

  WriteFile(file, "schedules:\n- name: a\n  every: 1h\n  cron: '@daily'\n");
  EXPECT_THAT(ErrorOf(LoadSchedules(file)),
              HasSubstr("schedules.yaml:4: a schedule has only one of"));
}

TEST_F(ScheduleTest, RefusesWhatCouldNeverGiveAVerdict) {
  EXPECT_THAT(ErrorOf(TryAdd("")), HasSubstr("needs a cron expression"));
  EXPECT_THAT(ErrorOf(TryAdd("on_change: true spec { trials: 1 }")), HasSubstr("at least"));
  EXPECT_THAT(ErrorOf(TryAdd("cron: '@daily' time_zone: '../UTC'")), HasSubstr("no time zone"));
  EXPECT_THAT(ErrorOf(TryAdd("on_change: true spec { nodes: 'typo' }")),
              HasSubstr("no node \"typo\""));
}

TEST_F(ScheduleTest, RetentionKeepsBaselinesEvidenceAndTheLatestRun) {
  options_.retention = absl::Hours(24);
  Restart();
  const auto agent = Connect("n");
  for (int run = 1; run <= 5; ++run) {
    CreateRun("");
    Work(*agent);
  }
  ASSERT_OK(coordinator_->AcceptBaseline(FromText<v1::AcceptBaselineRequest>("run: 1"), "ann"));
  ASSERT_OK(coordinator_->Gate(FromText<v1::GateRequest>("candidate: 'run=3'"), "ann"));
  Pass(absl::Hours(23));
  EXPECT_THAT(coordinator_->ListRuns({})->runs(), SizeIs(5));
  for (int i = 0; i < 3; ++i) Pass(absl::Hours(2));
  const v1::ListRunsResponse list = coordinator_->ListRuns({}).value();
  std::vector<int> kept;
  for (const v1::Run& run : list.runs()) kept.push_back(run.id());
  EXPECT_THAT(kept, ElementsAre(5, 3, 1));
}

}  // namespace

}  // namespace gpugate
