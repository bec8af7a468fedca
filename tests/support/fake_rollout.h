// Whole rollouts on a real coordinator, with pretend machines, a pretend site and a clock that
// jumps.

#ifndef GPUGATE_TESTS_SUPPORT_FAKE_ROLLOUT_H_
#define GPUGATE_TESTS_SUPPORT_FAKE_ROLLOUT_H_

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "coordinator/rollouts/actor.h"
#include "coordinator/rollouts/admission.h"
#include "coordinator/rollouts/rollout_manager.h"
#include "coordinator/rollouts/rollout_text.h"
#include "tests/support/fake_fleet.h"

namespace gpugate {

using NodeSet = std::set<std::string>;

inline constexpr const char* kOldDriver = "570.172.08";
inline constexpr const char* kNewDriver = "580.95.05";

// "gpu-01" and so on.
inline NodeSet Gpus(std::initializer_list<int> numbers) {
  NodeSet names;
  for (const int number : numbers) names.insert(absl::StrFormat("gpu-%02d", number));
  return names;
}

// How a pretend machine behaves on one driver. The numbers are slowdowns.
struct Behaviour {
  double gemm = 0;
  double launch = 0;
  double all_reduce = 0;
  bool miscomputes = false;
  bool never_boots = false;
};

struct FakeMachine {
  std::string model = "H100";
  std::string driver = kOldDriver;
  std::map<std::string, Behaviour> on;  // By driver.
  std::string unseen_work;              // What only its agent knows to be using the GPU.
  FakeAgent agent;                      // Null while it is down.
};

// A site's scheduler and installer.
class FakeSite : public Backend {
 public:
  absl::Status RecordStartingState(const Fleet& /*fleet*/, v1::Rollout& rollout) override {
    rollout.set_backend(v1::ROLLOUT_BACKEND_COMMANDS);
    return absl::OkStatus();
  }
  absl::Status Recognise(const v1::Rollout& /*rollout*/) override { return absl::OkStatus(); }

  absl::Status NoteCordons(const RolloutNodes& nodes) override {
    for (v1::RolloutNode* node : nodes) node->set_was_cordoned(drained.contains(node->name()));
    return absl::OkStatus();
  }

  absl::Status TakeOut(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    RETURN_IF_ERROR(drain_status);
    for (const v1::RolloutNode* node : nodes) {
      if (!node->was_cordoned()) drained[node->name()] = PostedReason(rollout, *node);
    }
    most_out = std::max(most_out, drained.size());
    return absl::OkStatus();
  }

  absl::StatusOr<Reasons> Busy(const RolloutNodes& nodes) override {
    Reasons busy;
    for (const v1::RolloutNode* node : nodes) {
      if (jobs.contains(node->name())) busy[node->name()] = "job 7";
    }
    return busy;
  }

  absl::Status ChangeDriver(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    const std::vector<std::string> names = NamesOf(nodes);
    for (const std::string& name : names)
      EXPECT_TRUE(drained.contains(name) && !jobs.contains(name)) << name;
    const std::string driver = WantedDriver(rollout, *nodes.front());
    if (before_install) before_install();
    installs.emplace_back(names.begin(), names.end());
    absl::Status status;
    for (const std::string& name : names) {
      if (unreachable.contains(name)) {
        status = absl::AbortedError("the upgrade command exited with status 4: unreachable");
      } else {
        install(name, driver);
      }
    }
    return status;
  }

  absl::StatusOr<Unsettled> CheckChange(const RolloutNodes& /*nodes*/) override {
    return Unsettled();
  }

  absl::Status Return(const v1::Rollout& /*rollout*/, const RolloutNodes& nodes) override {
    for (const v1::RolloutNode* node : nodes) {
      if (!node->was_cordoned()) drained.erase(node->name());
    }
    if (after_return) after_return();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Finish(const v1::Rollout& /*rollout*/,
                                     const Fleet& /*fleet*/) override {
    return "";
  }

  NodeSet Drained() const {
    NodeSet names;
    for (const auto& [name, reason] : drained) names.insert(name);
    return names;
  }

  Reasons drained;
  NodeSet jobs;
  NodeSet unreachable;
  absl::Status drain_status;
  std::function<void(const std::string& node, const std::string& driver)> install;
  std::function<void()> before_install;
  std::function<void()> after_return;
  // What it saw.
  std::vector<NodeSet> installs;
  size_t most_out = 0;
};

class FakeRolloutTest : public FakeFleetTest {
 protected:
  using Command = v1::ChangeRolloutRequest;

  FakeRolloutTest() {
    site_->install = [this](const std::string& node, const std::string& driver) {
      Boot(node, driver);
    };
  }

  void StartMachines(int count) {
    for (int number = 1; number <= count; ++number) Boot(*Gpus({number}).begin(), kOldDriver);
  }

  void Shutdown(const std::string& node) {
    if (const FakeAgent agent = std::exchange(machines_[node].agent, nullptr))
      coordinator_->OnClosed(node, *agent);
  }

  void Boot(const std::string& node, const std::string& driver) {
    Shutdown(node);
    FakeMachine& machine = machines_[node];
    machine.driver = driver;
    if (machine.on[driver].never_boots) return;
    machine.agent = std::make_shared<FakeLink>();
    machine.agent->node = node;
    ASSERT_OK(coordinator_->OnHello(
        FromText<v1::Hello>(
            absl::StrFormat("node: '%1$s' agent_id: '%1$s' inventory { %2$s default_%3$s }", node,
                            GpuOf(node), StackOf(node))),
        machine.agent));
    Say(*machine.agent, "ready {}");
  }

  void RestartCoordinator() {
    Restart();
    for (auto& [node, machine] : machines_) {
      if (std::exchange(machine.agent, nullptr) != nullptr) Boot(node, machine.driver);
    }
  }

  // `spec` is text that is merged into the usual one.
  absl::Status Start(const std::string& spec = "", const std::string& max_unavailable = "25%") {
    auto request = FromText<v1::StartRolloutRequest>(absl::StrFormat(
        "spec { driver: '%s' waves: '2,10%%,50%%,100%%' suite: 'quick' trials: 4 "
        "drain_timeout { seconds: 100 } upgrade_timeout { seconds: 200 } } max_unavailable: '%s'",
        kNewDriver, max_unavailable));
    request.mutable_spec()->MergeFrom(FromText<v1::RolloutSpec>(spec));
    const auto read = [&](const std::string& selector) {
      v1::ListNodesRequest list;
      list.set_nodes(selector);
      const auto nodes = coordinator_->ListNodes(list)->nodes();
      return FleetByName({nodes.begin(), nodes.end()});
    };
    ASSIGN_OR_RETURN(*request.mutable_plan(),
                     PlanRollout(request, read(request.spec().nodes()), read(""), *site_, {}));
    request.set_holder(NewActor());
    return coordinator_->rollouts().StartRollout(request, "ann").status();
  }

  // As from a new process. The one before it has died, unless the test has kept its actor.
  absl::Status Ask(Command::Command command, const std::string& more = "") {
    auto request = FromText<Command>(more);
    request.set_id(1);
    request.set_command(command);
    if (command <= Command::COMMAND_RELEASE) request.set_holder(NewActor());
    return coordinator_->rollouts().ChangeRollout(request, "ann").status();
  }

  v1::Rollout RollOut(const std::string& spec = "", const std::string& max_unavailable = "25%") {
    EXPECT_EQ(Start(spec, max_unavailable), absl::OkStatus());
    return Follow();
  }

  v1::Rollout TakeUp(Command::Command command, const std::string& more = "") {
    EXPECT_EQ(Ask(command, more), absl::OkStatus());
    return Follow();
  }

  v1::Rollout Status(bool with_report = false) {
    v1::GetRolloutRequest request;
    request.set_with_report(with_report);
    return coordinator_->rollouts().GetRollout(request)->rollout();
  }

  v1::Verdict VerdictOf(int id) {
    v1::GetVerdictRequest request;
    request.set_id(id);
    return coordinator_->GetVerdict(request)->verdict();
  }

  // A second passes, in which everybody does what they can.
  void Tick() {
    for (bool worked = true; worked;) {
      worked = false;
      for (auto& [node, machine] : machines_) worked |= machine.agent != nullptr && DoWork(node);
    }
    Pass(absl::Seconds(1));
    ASSERT_OK(coordinator_->MaintainJobs());
    if (actor_ == nullptr) return;
    ASSERT_OK(actor_->Turn());
  }

  void TickUntil(const std::function<bool()>& condition) {
    for (int second = 0; !condition(); ++second) {
      ASSERT_LT(second, 3000) << RolloutText(Status());
      Tick();
    }
  }

  v1::Rollout Follow() {
    TickUntil([this] { return !Status().has_lease(); });
    return Status(/*with_report=*/true);
  }

  NodeSet On(const std::string& driver) const {
    NodeSet names;
    for (const auto& [node, machine] : machines_) {
      if (machine.driver == driver) names.insert(node);
    }
    return names;
  }

  NodeSet Held() {
    NodeSet names;
    const auto listed = coordinator_->ListNodes({});
    for (const v1::Node& node : listed->nodes()) {
      if (node.held_by() != 0) names.insert(node.name());
    }
    return names;
  }

  static NodeSet ThatAre(v1::RolloutNodeState state, v1::Rollout rollout) {
    const std::vector<std::string> names = NamesOf(NodesThatAre(state, rollout));
    return {names.begin(), names.end()};
  }

  std::map<std::string, FakeMachine> machines_;
  double drift_ = 0;  // Of every machine and benchmark.
  const std::shared_ptr<FakeSite> site_ = std::make_shared<FakeSite>();
  std::filesystem::path lock_folder_ = folder_.path() / "cli";  // Stands for the actor's machine.
  std::unique_ptr<RolloutActor> actor_;

 private:
  std::string NewActor() {
    std::filesystem::create_directories(lock_folder_);
    const std::string holder = NewHolderName("process");
    actor_ = std::make_unique<RolloutActor>(
        RolloutActor::Options{.rollout = 1,
                              .holder = holder,
                              .lock_folder = lock_folder_,
                              .call =
                                  [this](const v1::ActOnRolloutRequest& request) {
                                    return coordinator_->rollouts().ActOnRollout(request, "ann");
                                  },
                              .open_backend = [this] { return site_; },
                              .clocks = options_.clocks});
    return holder;
  }

  std::string GpuOf(const std::string& node) {
    return absl::StrFormat("gpus { uuid: 'GPU-%s' model: '%s' }", node, machines_[node].model);
  }

  std::string StackOf(const std::string& node) {
    return absl::StrFormat("stack { name: 'default' versions { key: 'driver' value: '%s' } }",
                           machines_[node].driver);
  }

  // A time that wobbles by 0.1% from one trial to the next.
  std::string Result(const std::string& gpus, const std::string& benchmark, double slowdown,
                     int trial, bool wrong = false) const {
    return absl::StrFormat(
        "measurements { %s %s benchmark { name: '%s' unit: 's' better: BETTER_LOWER %s } }", gpus,
        wrong ? "status: STATUS_WRONG message: 'element 7 is 1, not 2'"
              : absl::StrFormat("status: STATUS_OK samples: %f",
                                (1 + slowdown) * (1 + drift_) * (1 + (0.001 * (trial % 3)))),
        benchmark,
        benchmark.starts_with("launch") ? "bound: BOUND_HOST tolerance: 0.5"
                                        : "bound: BOUND_GPU tolerance: 0.03");
  }

  // Returns whether there was any.
  bool DoWork(const std::string& node) {
    FakeMachine& machine = machines_[node];
    FakeLink& agent = *machine.agent;
    const Behaviour& behaviour = machine.on[machine.driver];
    const std::string about =
        GpuOf(node) + StackOf(node) +
        absl::StrFormat(" ranks { node: '%1$s' gpu: 'GPU-%1$s' model: '%2$s' }", node,
                        machine.model);
    if (!agent.starts.empty()) {
      const std::string key = std::exchange(agent.starts, {}).back().group_key();
      Say(agent, absl::StrFormat("group_report { group_key: '%s' trial { %s %s } }", key, about,
                                 Result("", "nccl/all_reduce/256MiB", behaviour.all_reduce,
                                        group_trials_[node]++)));
      return true;
    }
    // A rank lives until its group is released.
    if (std::exchange(agent.cancellations, 0) > 0 && agent.assignments.empty()) {
      Say(agent, "ready {}");
      return true;
    }
    if (agent.assignments.empty()) return false;
    if (!machine.unseen_work.empty()) {
      Refuse(agent, "busy: true reason: '" + machine.unseen_work + "'");
      agent.assignments.erase(agent.assignments.begin());
      return true;
    }
    const v1::Assignment work = std::exchange(agent.assignments, {}).back();
    if (!work.group_key().empty()) {
      Say(agent,
          absl::StrFormat("group_ready { group_key: '%s' trial { %s } }", work.group_key(), about));
      return true;
    }
    const std::string gpu = "gpus: 'GPU-" + node + "'";
    for (const int trial : work.trials()) {
      Report(agent, work, trial,
             GpuOf(node) + StackOf(node) + Result(gpu, "gemm/bf16/8192", behaviour.gemm, trial) +
                 Result(gpu, "launch/sync", behaviour.launch, trial) +
                 Result(gpu, "memory/copy", 0, trial, behaviour.miscomputes));
    }
    Say(agent, "ready {}");
    return true;
  }

  std::map<std::string, int> group_trials_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_FAKE_ROLLOUT_H_
