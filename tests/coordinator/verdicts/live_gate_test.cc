#include "tests/support/fake_fleet.h"

namespace gpugate {
namespace {

// A node whose candidate sits on its tolerance, so that no look settles it.
class LiveGateTest : public FakeFleetTest {
 protected:
  static constexpr double kOnTheTolerance = 100 / 1.03;

  LiveGateTest() {
    for (const double rate : {100.0, kOnTheTolerance}) {
      CreateRun("");
      Work(*agent_, rate);
    }
  }

  v1::LiveGate StartGate(const std::string& more = "") {
    const auto request =
        FromText<v1::StartGateRequest>("gate { baseline: 'run=1' candidate: 'run=2' " + more + "}");
    return coordinator_->StartGate(request, "ann")->gate();
  }

  v1::LiveGate Look(int id) {
    EXPECT_EQ(coordinator_->MaintainJobs(), absl::OkStatus());
    return coordinator_->GetLiveGate(FromText<v1::GetLiveGateRequest>(absl::StrCat("id: ", id)))
        ->gate();
  }

  FakeAgent agent_ = Connect("a");
};

TEST_F(LiveGateTest, OutlastsARestartAndARetryGetsNoFreshLooks) {
  const v1::LiveGate gate = StartGate();
  EXPECT_THAT(gate.measuring(), ElementsAre(3));
  EXPECT_EQ(StartGate().id(), gate.id());
  for (const int next : {4, 5}) {
    Restart();
    agent_ = Connect("a");
    Work(*agent_, kOnTheTolerance);
    EXPECT_THAT(Look(gate.id()).measuring(), ElementsAre(next));
  }
  Work(*agent_, kOnTheTolerance);
  const v1::Verdict verdict = Look(gate.id()).response().verdict();
  EXPECT_EQ(verdict.outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(verdict.candidate_runs(), ElementsAre(2, 3, 4, 5));

  // Nor does the same question in other words.
  EXPECT_EQ(StartGate("nodes: 'a'").response().verdict().outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_THAT(coordinator_->ListRuns({})->runs(), SizeIs(5));
}

TEST_F(LiveGateTest, CancellingItsRecheckEndsIt) {
  const int id = StartGate().id();
  ASSERT_OK(coordinator_->CancelRun(FromText<v1::CancelRunRequest>("id: 3"), "ann"));
  EXPECT_EQ(Look(id).error(), "run 3 was cancelled");
}

TEST_F(LiveGateTest, RunThatIsAskedForTwiceIsMadeOnce) {
  const auto create = [&](const std::string& text) {
    return coordinator_->CreateRun(FromText<v1::CreateRunRequest>(text), "ann");
  };
  EXPECT_EQ(create("request_id: 'x'")->run().id(), 3);
  Restart();
  EXPECT_EQ(create("request_id: 'x'")->run().id(), 3);
  EXPECT_THAT(ErrorOf(create("request_id: 'x' spec { trials: 5 }")),
              HasSubstr("was used for run 3"));
  EXPECT_EQ(create("request_id: 'y' spec { nodes: 'a' }")->run().id(), 4);
}

}  // namespace

}  // namespace gpugate
