// A real Coordinator and store with no network, pretend agents, and clocks that a test moves.

#ifndef GPUGATE_TESTS_SUPPORT_FAKE_FLEET_H_
#define GPUGATE_TESTS_SUPPORT_FAKE_FLEET_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/base/files.h"
#include "coordinator/api/coordinator.h"
#include "tests/support/test_database.h"
#include "tests/support/testing.h"

namespace gpugate {

class FakeLink : public AgentLink {
 public:
  void Send(v1::AttachResponse message) override {
    if (message.has_assignment()) assignments.push_back(message.assignment());
    if (message.has_receipt()) receipts.push_back(message.receipt());
    if (message.has_group_start()) starts.push_back(message.group_start());
    cancellations += message.has_cancellation() ? 1 : 0;
    dismissed |= message.has_dismissal();
  }
  void Close(const absl::Status& reason) override { closed = reason; }
  bool IsKeptWaiting() const override { return kept_waiting; }

  std::string node;
  std::vector<v1::Assignment> assignments;
  std::vector<v1::Receipt> receipts;
  std::vector<v1::GroupStart> starts;
  int cancellations = 0;
  bool dismissed = false;
  bool kept_waiting = false;
  absl::Status closed;
};

using FakeAgent = std::shared_ptr<FakeLink>;

class FakeFleetTest : public testing::Test {
 protected:
  FakeFleetTest() {
    options_.database = FreshTestServer();
    Restart();
  }

  absl::StatusOr<std::unique_ptr<Coordinator>> Open() {
    coordinator_.reset();
    options_.state_dir = folder_.path();
    options_.clocks = {.wall = [this] { return wall_; }, .steady = [this] { return steady_; }};
    return Coordinator::Open(options_);
  }
  void Restart() { coordinator_ = Open().value(); }

  // One GPU, named after the node.
  static std::string Inventory(const std::string& node, const std::string& driver = "570") {
    return absl::StrFormat(
        "inventory { gpus { uuid: 'GPU-%s' model: 'H100' } "
        "default_stack { name: 'default' versions { key: 'driver' value: '%s' } } }",
        node, driver);
  }

  absl::Status SayHello(const FakeAgent& link, const std::string& id,
                        const std::string& more = "") {
    return coordinator_->OnHello(
        FromText<v1::Hello>(absl::StrFormat("node: '%s' agent_id: '%s' %s %s", link->node, id,
                                            Inventory(link->node), more)),
        link);
  }

  FakeAgent Connect(const std::string& node, const std::string& more = "") {
    auto link = std::make_shared<FakeLink>();
    link->node = node;
    EXPECT_EQ(SayHello(link, node, more), absl::OkStatus());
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

  // Does the latest assignment, with a GEMM that wobbles by 0.1% round `rate`.
  void Work(FakeLink& link, double rate = 100, const std::string& driver = "570") {
    const v1::Assignment work = link.assignments.back();
    for (const int number : work.trials()) {
      Report(link, work, number,
             absl::StrFormat(R"(
          stack { name: 'default' versions { key: 'driver' value: '%3$s' } }
          gpus { uuid: 'GPU-%1$s' model: 'H100' }
          measurements { gpus: 'GPU-%1$s' status: STATUS_OK samples: %2$f benchmark {
            name: 'gemm' unit: 'FLOP/s' better: BETTER_HIGHER bound: BOUND_GPU tolerance: 0.03 } })",
                             link.node, rate * (1 + (0.001 * (number % 3))), driver));
    }
    Say(link, "ready {}");
  }

  void Refuse(FakeLink& link, const std::string& more) {
    const v1::Assignment& work = link.assignments.back();
    Say(link,
        absl::StrFormat("refusal { run: %d run_key: '%s' %s }", work.run(), work.run_key(), more));
    Say(link, "ready {}");
  }

  absl::Status TryRun(const std::string& spec) {
    return coordinator_->CreateRun(FromText<v1::CreateRunRequest>("spec {" + spec + "}"), "ann")
        .status();
  }
  void CreateRun(const std::string& spec) { ASSERT_OK(TryRun(spec)); }
  v1::Run LatestRun() { return coordinator_->GetRun({})->run(); }

  void Pass(absl::Duration time) {
    wall_ += time;
    steady_ += time;
    ASSERT_OK(coordinator_->MaintainNodes());
    ASSERT_OK(coordinator_->MaintainSchedules());
    ASSERT_OK(coordinator_->MaintainStore());
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  absl::Time wall_ = absl::FromUnixSeconds(4'000'000'000);  // 2096-10-02 07:06:40 UTC.
  absl::Time steady_ = absl::UnixEpoch();
  Coordinator::Options options_;
  std::unique_ptr<Coordinator> coordinator_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_FAKE_FLEET_H_
