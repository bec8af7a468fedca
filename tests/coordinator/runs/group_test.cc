#include <random>
#include <set>

#include "coordinator/runs/groups.h"
#include "coordinator/runs/links.h"
#include "tests/support/fake_fleet.h"

namespace gpugate {
namespace {

std::vector<std::string> Names(int count) {
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) names[i] = absl::StrFormat("n%03d", i);
  return names;
}

// Plays rounds until the plan has none, with 2% of noise on every pair.
v1::LinkReport Search(const std::vector<std::string>& nodes, bool exhaustive,
                      const std::function<bool(const NodePair&)>& is_slow) {
  std::mt19937 random(nodes.size());
  std::vector<PairResult> results;
  for (int round = 1;; ++round) {
    const std::vector<NodePair> pairs =
        exhaustive ? PlanExhaustiveRound(nodes, round) : PlanSearchRound(nodes, results, round);
    if (pairs.empty()) return JudgeLinks(nodes, results);
    std::set<std::string> busy;
    for (const NodePair& pair : pairs) {
      EXPECT_TRUE(busy.insert(pair.first).second && busy.insert(pair.second).second);
      results.push_back(
          {round, pair, std::normal_distribution(1.0, 0.02)(random) * (is_slow(pair) ? 1.5 : 1)});
    }
  }
}

TEST(LinksTest, NamesExactlyTheSlowNodesInFourRoundsAtAnySize) {
  std::mt19937 random(5);
  for (int attempt = 0; attempt < 200; ++attempt) {
    const std::vector<std::string> nodes = Names(8 + attempt);
    std::set<std::string> slow;
    std::ranges::sample(nodes, std::inserter(slow, slow.end()), attempt % (1 + (nodes.size() / 8)),
                        random);
    const v1::LinkReport report = Search(nodes, false, [&](const NodePair& pair) {
      return slow.contains(pair.first) || slow.contains(pair.second);
    });
    EXPECT_THAT(report.slow_nodes(), testing::ElementsAreArray(slow));
    EXPECT_EQ(report.slow_links_size() + report.undecided_nodes_size(), 0);
    EXPECT_LE(report.rounds(), 4);
  }
}

TEST(LinksTest, ExhaustiveModeMeetsEveryPairOnceAndFindsOneBadLink) {
  for (const int count : {4, 5, 16, 17}) {
    std::multiset<NodePair> met;
    const v1::LinkReport report = Search(Names(count), true, [&](const NodePair& pair) {
      return *met.insert(pair) == NodePair("n001", "n003");
    });
    EXPECT_THAT(met, SizeIs(count * (count - 1) / 2));
    EXPECT_THAT(std::set(met.begin(), met.end()), SizeIs(met.size()));
    EXPECT_EQ(report.rounds(), count % 2 == 0 ? count - 1 : count);
    EXPECT_THAT(report.slow_nodes(), IsEmpty());
    ASSERT_THAT(report.slow_links(), SizeIs(1));
    EXPECT_THAT(report.slow_links(0).nodes(), ElementsAre("n001", "n003"));
  }
}

TEST(LinksTest, TwoNodesCannotBeToldApart) {
  EXPECT_THAT(Search(Names(2), false, [](const NodePair&) { return true; }).undecided_nodes(),
              SizeIs(2));
}

std::vector<int> GroupsOf(const std::string& group, const std::string& models) {
  std::vector<v1::Node> nodes;
  for (const char model : models) {
    nodes.push_back(FromText<v1::Node>(absl::StrFormat(
        "name: 'n%d' labels { key: 'rack' value: '%d' } inventory { gpus { model: '%c' } }",
        nodes.size(), nodes.size() / 4, model)));
  }
  const std::vector<v1::Task> tasks =
      FormTasks(FromText<v1::RunSpec>("group: '" + group + "'"), nodes).value();
  std::vector<int> groups(tasks.size());
  std::ranges::transform(tasks, groups.begin(), &v1::Task::group);
  return groups;
}

TEST(GroupsTest, FollowTheSpec) {
  EXPECT_THAT(GroupsOf("node", "AAB"), ElementsAre(0, 0, 0));
  EXPECT_THAT(GroupsOf("all", "AAB"), ElementsAre(1, 1, 1));
  EXPECT_THAT(GroupsOf("pairs", "ABAAAAB"), ElementsAre(1, 3, 1, 2, 2, 2, 3));
  EXPECT_THAT(GroupsOf("label:rack", "AAAAAA"), ElementsAre(1, 1, 1, 1, 2, 2));
}

class RankGroupTest : public FakeFleetTest {
 protected:
  static std::string Ranks(const FakeLink& agent, const std::string& version = "2.28") {
    return absl::StrFormat("ranks { node: '%1$s' gpu: 'GPU-%1$s' nccl_version: '%2$s' }",
                           agent.node, version);
  }

  void GetReady(FakeLink& agent, const std::string& version = "2.28") {
    Say(agent,
        absl::StrFormat("group_ready { group_key: '%s' group_id: 'id-%s' trial { %s } }",
                        agent.assignments.back().group_key(), agent.node, Ranks(agent, version)));
  }

  static std::string GroupReport(const FakeLink& agent, const std::string& result) {
    return absl::StrFormat(
        "group_report { group_key: '%s' trial { %s measurements { benchmark { name: 'x' } %s } } }",
        agent.assignments.back().group_key(), Ranks(agent), result);
  }

  void End(FakeLink& agent, const std::string& result = "status: STATUS_OK samples: 1") {
    Say(agent, GroupReport(agent, result));
  }

  // Stands for a crash: the database refuses the write that makes two tasks meet `condition`.
  void SayAndFailToStore(FakeLink& agent, const std::string& text, const std::string& condition) {
    std::unique_ptr<Database> database;
    if (options_.database) {
      database = PostgresDatabase::Connect(*options_.database, "test").value();
    } else {
      database = SqliteDatabase::Open(folder_.path() / kDatabaseFile).value();
    }
    ASSERT_OK(
        database->ExecuteScript("CREATE UNIQUE INDEX crash ON tasks (run) WHERE " + condition));
    EXPECT_FALSE(
        coordinator_->OnMessage(agent.node, agent, FromText<v1::AttachRequest>(text)).ok());
    ASSERT_OK(database->ExecuteScript("DROP INDEX crash"));
    Restart();
  }

  void Play(const std::vector<FakeAgent>& agents) {
    for (const FakeAgent& agent : agents) GetReady(*agent);
    for (const FakeAgent& agent : agents) End(*agent);
    for (const FakeAgent& agent : agents) Say(*agent, "ready {}");
  }

  v1::Measurement OnlyResult() { return coordinator_->ListTrials({})->trials(0).measurements(0); }
};

TEST_F(RankGroupTest, ReservesAllOrNoneAndOverlappingRunsTakeTurns) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  const auto c = Connect("c");
  CreateRun("nodes: 'b' trials: 1");
  CreateRun("nodes: 'a,b' group: 'all' trials: 1");
  CreateRun("nodes: 'b,c' group: 'all' trials: 1");
  CreateRun("nodes: 'a,c' group: 'all' trials: 1");
  EXPECT_THAT(a->assignments, IsEmpty());
  EXPECT_THAT(c->assignments, IsEmpty());
  Work(*b);
  Play({a, b});
  EXPECT_EQ(b->starts.at(0).group_id(), "id-a");
  EXPECT_EQ(b->starts.at(0).first_rank(), 1);
  Play({b, c});
  Play({a, c});
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_DONE);
}

TEST_F(RankGroupTest, TimeIsTheSlowestNodes) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all' trials: 1");
  GetReady(*a);
  EXPECT_THAT(a->starts, IsEmpty());
  GetReady(*b);
  End(*a, "status: STATUS_OK samples: [1, 5]");
  EXPECT_EQ(a->cancellations, 0) << "its ranks may still be sending";
  End(*b, "status: STATUS_OK samples: [3, 2]");
  EXPECT_THAT(OnlyResult().samples(), ElementsAre(3, 5));
  EXPECT_THAT(OnlyResult().gpus(), ElementsAre("GPU-a", "GPU-b"));
}

TEST_F(RankGroupTest, SilentRankOutranksTheErrorsThatItCaused) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all'");
  GetReady(*a);
  GetReady(*b);
  End(*a, "status: STATUS_ERROR message: 'reset' culprits { node: 'a' gpu: 'GPU-a' }");
  End(*b, "status: STATUS_HUNG message: 'no answer' culprits { node: 'b' gpu: 'GPU-b' }");
  EXPECT_EQ(OnlyResult().message(), "b GPU-b: no answer");
  EXPECT_EQ(LatestRun().state(), v1::RUN_STATE_INCOMPLETE);
}

TEST_F(RankGroupTest, NodeCannotFailAnother) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all'");
  GetReady(*a);
  GetReady(*b);
  End(*a, "status: STATUS_CRASHED culprits { node: 'b' gpu: 'GPU-b' }");
  EXPECT_EQ(LatestRun().tasks(1).error(), "the agent of a sent a malformed trial");
}

TEST_F(RankGroupTest, DifferentVersionsNeverStart) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all'");
  GetReady(*a, "2.28.3");
  GetReady(*b, "2.28.9");
  EXPECT_THAT(a->starts, IsEmpty());
  EXPECT_EQ(a->cancellations, 1);
  EXPECT_EQ(LatestRun().tasks(0).error(),
            "the ranks have different NCCL versions: 2.28.3 on a; 2.28.9 on b");
}

TEST_F(RankGroupTest, RebootOrRestartCostsOnlyTheTrialAndALostNodeIsNamed) {
  auto a = Connect("a");
  auto b = Connect("b");
  CreateRun("group: 'all' trials: 3");
  Play({a, b});
  Restart();
  a = Connect("a");
  b = Connect("b");
  EXPECT_THAT(a->assignments.at(0).trials(), ElementsAre(2));
  coordinator_->OnClosed("b", *b);
  EXPECT_EQ(a->cancellations, 1);
  Say(*a, "ready {}");
  b = Connect("b");
  Play({a, b});
  coordinator_->OnClosed("b", *b);
  Pass(absl::Minutes(16));
  EXPECT_EQ(LatestRun().tasks(0).trials_done(), 2);
  EXPECT_EQ(LatestRun().tasks(0).error(), "b: its agent has been offline for over 15m");
}

TEST_F(RankGroupTest, WrongResultInARoundThatACrashRepeatedIsKept) {
  auto a = Connect("a");
  auto b = Connect("b");
  CreateRun("group: 'all' trials: 1");
  GetReady(*a);
  GetReady(*b);
  End(*a);
  SayAndFailToStore(*b, GroupReport(*b, "status: STATUS_OK samples: 1"), "trials_done = 1");
  a = Connect("a");
  b = Connect("b");
  GetReady(*a);
  GetReady(*b);
  End(*a, "status: STATUS_WRONG");
  End(*b);
  EXPECT_EQ(OnlyResult().status(), v1::STATUS_WRONG);
  EXPECT_EQ(LatestRun().tasks(1).trials_done(), 1);
  EXPECT_EQ(LatestRun().tasks(1).failed_results(), 1);
}

TEST_F(RankGroupTest, HungTrialAndTheEndOfItsTasksAreStoredTogether) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all'");
  GetReady(*a);
  GetReady(*b);
  End(*a);
  SayAndFailToStore(*b, GroupReport(*b, "status: STATUS_HUNG"),
                    absl::StrCat("state = ", v1::RUN_STATE_INCOMPLETE));
  EXPECT_THAT(coordinator_->ListTrials({})->trials(), IsEmpty());
  EXPECT_EQ(LatestRun().tasks(0).trials_done(), 0);
}

TEST_F(RankGroupTest, CrashLeavesNoMemberOfAGroupThatGaveWayOnItsOwn) {
  const auto a = Connect("a");
  const auto b = Connect("b");
  CreateRun("group: 'all' give_way: true");
  Play({a, b});
  const v1::Assignment work = a->assignments.back();
  SayAndFailToStore(
      *a,
      absl::StrFormat("refusal { run: %d run_key: '%s' busy: true }", work.run(), work.run_key()),
      absl::StrCat("state = ", v1::RUN_STATE_CANCELLED));
  EXPECT_EQ(LatestRun().tasks(0).state(), LatestRun().tasks(1).state());
}

}  // namespace

}  // namespace gpugate
