#include "coordinator/webhooks/webhook_sender.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "gpugate/v1/event.pb.h"
#include "tests/support/stored_fleet.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

class WebhookSenderTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(OpenWebhookQueues({webhook_}, *fleet_.store)); }

  void Judge(const std::string& verdict, const std::string& schedule = "nightly",
             const std::vector<std::string>& nodes = {"a"}) {
    ASSERT_OK(fleet_.store->AddVerdict({}, FromText<v1::Verdict>(verdict), nodes, fleet_.actor(),
                                       {.schedule = schedule}, {}));
  }

  absl::Status Save(const std::string& progress) {
    v1::SaveRolloutRequest request;
    *request.mutable_rollout() = rollout_;
    request.mutable_rollout()->set_progress(FromText<v1::Rollout>(progress).SerializeAsString());
    ASSIGN_OR_RETURN(rollout_, fleet_.store->SaveRollout(request, fleet_.actor()));
    return absl::OkStatus();
  }

  absl::Status SendDue() {
    return sender_.SendDue([] { return false; });
  }

  // Such as "fail a,b" or "stopped a".
  std::vector<std::string> Told() {
    EXPECT_EQ(SendDue(), absl::OkStatus());
    std::vector<std::string> told;
    for (const v1::Event& event : std::exchange(posted_, {})) {
      told.push_back(absl::StrCat(
          event.rollout() == 0 ? EnumWord(v1::Outcome_Name(event.outcome()), "OUTCOME_")
                               : EnumWord(v1::RolloutState_Name(event.state()), "ROLLOUT_STATE_"),
          " ", absl::StrJoin(event.nodes(), ",")));
    }
    return told;
  }

  // The seconds from now at which it posts, over `time`.
  std::vector<int> AttemptsOver(absl::Duration time) {
    std::vector<int> seconds;
    for (int second = 0; absl::Seconds(second) < time; ++second) {
      SendDue().IgnoreError();
      seconds.insert(seconds.end(), std::exchange(posted_, {}).size(), second);
      fleet_.now += absl::Seconds(1);
    }
    return seconds;
  }

  Store::EventQueue Queue() const { return fleet_.store->EventQueues().value().at(0); }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  StoredFleet fleet_{folder_.path()};
  Webhook webhook_ = {.name = "chat", .url = "https://hooks.test/"};
  v1::StoredRollout rollout_;
  HttpResponse answer_ = {.status = 204};
  std::vector<v1::Event> posted_;
  WebhookSender sender_{*fleet_.store,
                        webhook_,
                        {.clocks = {.wall = fleet_.clocks.wall, .steady = fleet_.clocks.wall},
                         .send = [this](const HttpRequest& request) {
                           posted_.push_back(FromJson<v1::Event>(request.body));
                           return answer_;
                         }}};
};

TEST_F(WebhookSenderTest, OnlyAChangeOfAScheduledVerdictIsTold) {
  for (const char* outcome : {"PASS", "PASS", "FAIL", "FAIL", "INCONCLUSIVE", "PASS", "PASS"}) {
    Judge(absl::StrCat("outcome: OUTCOME_", outcome));
  }
  EXPECT_THAT(Told(), ElementsAre("fail a", "inconclusive a", "pass a"));
}

TEST_F(WebhookSenderTest, OneSchedulesPassDoesNotAnswerAnothersFailure) {
  Judge("outcome: OUTCOME_FAIL", "nightly");
  Judge("outcome: OUTCOME_PASS", "links");
  Judge("outcome: OUTCOME_FAIL", "links");
  EXPECT_THAT(Told(), ElementsAre("fail a", "fail a"));
}

TEST_F(WebhookSenderTest, AskedGateIsToldOfItsCulpritsAndNotOfItsRechecks) {
  Judge("outcome: OUTCOME_INCONCLUSIVE", "", {"a", "b"});
  Judge("outcome: OUTCOME_FAIL failures { subject { node: 'b' } }", "", {"a", "b"});
  Judge("outcome: OUTCOME_PASS", "", {"a"});
  Judge(
      "outcome: OUTCOME_FAIL failures { subject { node: 'b' } } "
      "comparisons { assessment: ASSESSMENT_REGRESSED subject { model: 'H100' } }",
      "", {"a", "b"});
  Judge("outcome: OUTCOME_PASS", "", {"a", "b"});
  EXPECT_THAT(Told(), ElementsAre("fail b", "fail a", "pass a,b"));
}

TEST_F(WebhookSenderTest, EachStopAndEndOfARolloutIsToldOnce) {
  for (const char* state : {"RUNNING", "STOPPED", "STOPPED", "RUNNING", "STOPPED", "ABORTED",
                            "RUNNING", "ROLLED_BACK"}) {
    ASSERT_OK(Save(absl::StrCat(
        "state: ROLLOUT_STATE_", state,
        " nodes { name: 'a' service: SERVICE_OUT } nodes { name: 'b' service: SERVICE_IN }")));
  }
  EXPECT_THAT(Told(), ElementsAre("stopped a", "stopped a", "aborted a", "rolled_back a"));
}

TEST_F(WebhookSenderTest, ChangeThatIsRefusedIsNotTold) {
  ASSERT_OK(Save("state: ROLLOUT_STATE_RUNNING"));
  rollout_.set_revision(7);
  EXPECT_TRUE(absl::IsAborted(Save("state: ROLLOUT_STATE_STOPPED")));
  EXPECT_THAT(Told(), IsEmpty());
}

TEST_F(WebhookSenderTest, WaitsDoubleUpToFiveMinutesAndOrderIsKept) {
  Judge("outcome: OUTCOME_FAIL");
  Judge("outcome: OUTCOME_PASS");
  answer_.status = 503;
  EXPECT_THAT(AttemptsOver(absl::Seconds(1200)),
              ElementsAre(0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111));
  EXPECT_THAT(ErrorOf(SendDue()),
              HasSubstr("webhook chat, and will try again: it answered with HTTP status 503"));
  answer_.status = 200;
  fleet_.now += absl::Minutes(5);
  EXPECT_THAT(Told(), ElementsAre("fail a", "pass a"));
  EXPECT_EQ(Queue().delivered, 2);
}

TEST_F(WebhookSenderTest, RetryAfterIsObeyed) {
  Judge("outcome: OUTCOME_FAIL");
  answer_ = {.status = 429, .retry_after = absl::Seconds(30)};
  EXPECT_THAT(AttemptsOver(absl::Seconds(61)), ElementsAre(0, 30, 60));
}

TEST_F(WebhookSenderTest, EventThatIsRejectedOrThreeDaysOldIsDroppedAndCounted) {
  Judge("outcome: OUTCOME_FAIL");
  answer_.status = 400;
  EXPECT_THAT(AttemptsOver(absl::Minutes(1)), SizeIs(5));
  Judge("outcome: OUTCOME_PASS");
  answer_.status = 404;
  fleet_.now += absl::Hours(71);
  EXPECT_FALSE(SendDue().ok());
  fleet_.now += absl::Hours(2);
  ASSERT_OK(SendDue());
  EXPECT_EQ(Queue().queued, 0);
  EXPECT_EQ(Queue().dropped, 2);
}

TEST_F(WebhookSenderTest, NewWebhookGetsNoOldEventsAndARemovedOneLosesItsQueue) {
  Judge("outcome: OUTCOME_FAIL");
  EXPECT_EQ(fleet_.store->SetWebhooks({"chat", "new"}).value(), 0);
  EXPECT_EQ(Queue().queued, 1);
  EXPECT_EQ(fleet_.store->SetWebhooks({"new"}).value(), 1);
  EXPECT_EQ(Queue().queued, 0);
}

}  // namespace
}  // namespace gpugate
