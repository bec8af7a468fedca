#include "coordinator/rollouts/step.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "coordinator/rollouts/controls.h"
#include "coordinator/rollouts/culprits.h"
#include "coordinator/rollouts/plan.h"
#include "formats/reports/values.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;
using Action = v1::RolloutAction;
using NodeNames = std::vector<std::string>;

// How long an agent may take to connect again, after its own restart or the coordinator's.
constexpr absl::Duration kReconnection = absl::Seconds(30);

Reasons ToReasons(const google::protobuf::Map<std::string, std::string>& found,
                  const RolloutNodes& nodes) {
  Reasons reasons;
  for (const Node* node : nodes) {
    if (found.contains(node->name())) reasons[node->name()] = found.at(node->name());
  }
  return reasons;
}

void NotePartners(const v1::Run& run, const v1::Task& own, Node& node) {
  node.clear_partners();
  for (const v1::Task& task : run.tasks()) {
    if (task.group() == own.group() && &task != &own) node.add_partners(task.node());
  }
}

// The run that measured controls beside the batch's baseline, or zero.
int ControlBaselineOf(const v1::Rollout& rollout, bool of_pairs) {
  int run = 0;
  for (const Node& node : rollout.nodes()) {
    if (node.state() != v1::ROLLOUT_NODE_STATE_ACTIVE) continue;
    run = std::max(run, of_pairs ? node.pair_control_run() : node.control_run());
  }
  return run;
}

class Stepper {
 public:
  Stepper(v1::Rollout& rollout, const Observations& seen, Orders& orders)
      : rollout_(rollout),
        spec_(rollout.spec()),
        seen_(seen),
        orders_(orders),
        step_(rollout.batch().step()),
        batch_(NodesThatAre(v1::ROLLOUT_NODE_STATE_ACTIVE, rollout)) {}

  void Take() {
    if (!rollout_.has_lease() || rollout_.lease().lapsed()) return;
    if (rollout_.has_action()) {
      NoteEarlierAction();
    } else if (Tell(Action::KIND_TAKE_OUT, v1::SERVICE_LEAVING) ||
               Tell(Action::KIND_RETURN, v1::SERVICE_RETURNING)) {
      return;
    } else if (rollout_.state() != v1::ROLLOUT_STATE_RUNNING) {
      rollout_.clear_lease();
    } else if (!StopIfStrayed(rollout_, seen_.fleet)) {
      Advance();
      if (rollout_.outcome() == v1::OUTCOME_FAIL && spec_.rollback_on_fail() &&
          !rollout_.rolling_back() && !batch_.empty() && step_ >= v1::ROLLOUT_STEP_AWAIT_DRIVER) {
        BeginUndo(rollout_, seen_.now);
      }
    }
  }

 private:
  // A run that has ended, and why some of its nodes did not finish it.
  struct Measured {
    const v1::Run& run;
    Reasons unfinished;
  };

  void Advance() {
    if (batch_.empty()) {
      BeginBatch();
      return;
    }
    switch (step_) {
      case v1::ROLLOUT_STEP_DRAIN:
        AwaitIdle();
        break;
      case v1::ROLLOUT_STEP_BASELINE:
        MeasureBaseline(batch_);
        break;
      case v1::ROLLOUT_STEP_PAIR_BASELINE:
        MeasureBaseline(NodesWithPartners());
        break;
      case v1::ROLLOUT_STEP_CHANGE_DRIVER:
        ChangeDriver();
        break;
      case v1::ROLLOUT_STEP_AWAIT_DRIVER:
        AwaitDriver();
        break;
      case v1::ROLLOUT_STEP_GATE:
        if (Passes(batch_)) Begin(v1::ROLLOUT_STEP_PAIR_GATE);
        break;
      case v1::ROLLOUT_STEP_PAIR_GATE:
        GatePairs();
        break;
      case v1::ROLLOUT_STEP_NEW_PAIR_GATE:
        GateNewPair();
        break;
      default:
        Stop(rollout_, v1::OUTCOME_UNSPECIFIED,
             "a newer gpugate started this rollout; use that one");
    }
  }

  // Orders and waits.

  void Begin(v1::RolloutStep step) { BeginStep(rollout_, step, seen_.now); }

  Action& Order(Action::Kind kind, const NodeNames& nodes, size_t enough = 0) {
    Action& action = orders_.action.emplace();
    action.set_kind(kind);
    action.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    action.set_enough(static_cast<int>(enough));
    return action;
  }

  // Null until the back end has answered. No step asks two questions.
  const v1::RolloutActionResult* Ask(Action::Kind kind, const NodeNames& nodes, size_t enough = 0) {
    if (nodes.empty()) return &v1::RolloutActionResult::default_instance();
    if (seen_.answer) return &*seen_.answer;
    Order(kind, nodes, enough);
    return nullptr;
  }

  // Returns whether any node waits for it.
  bool Tell(Action::Kind kind, v1::Service service) {
    NodeNames nodes;
    for (const Node& node : rollout_.nodes()) {
      if (node.service() == service) nodes.push_back(node.name());
    }
    if (!nodes.empty()) Order(kind, nodes);
    return !nodes.empty();
  }

  void NoteEarlierAction() {
    const Action& action = rollout_.action();
    if (action.holder() == rollout_.driven_by()) return;
    orders_.waiting_for = absl::StrCat("the end of what ", action.holder(), " began on ",
                                       FormatFirst({action.nodes().begin(), action.nodes().end()}),
                                       ", which has until ", FormatTime(action.deadline()),
                                       "; if that is over, --force goes on at once");
  }

  void WaitFor(const Reasons& reasons) {
    const auto& [node, reason] = *reasons.begin();
    orders_.waiting_for =
        absl::StrCat(node, " (", reason, ")",
                     reasons.size() > 1 ? " and " + Counted(reasons.size() - 1, "other node") : "");
  }

  // A stored time is rounded down, and a time-out must never come early.
  bool Elapsed(const google::protobuf::Timestamp& since, absl::Duration timeout) const {
    return seen_.now > FromTimestamp(since) + absl::Seconds(1) + timeout &&
           seen_.now > seen_.start_time + std::min(timeout, kReconnection);
  }

  bool Overdue(const google::protobuf::Duration& timeout) const {
    return Elapsed(rollout_.batch().step_time(), ToDuration(timeout));
  }

  const v1::Node& Reported(const std::string& name) const {
    const auto node = seen_.fleet.find(name);
    return node == seen_.fleet.end() ? v1::Node::default_instance() : node->second;
  }

  // Between batches.

  void BeginBatch() {
    rollout_.clear_batch();
    if (rollout_.has_undo() && !rollout_.undo().whole()) {
      EndUndo(rollout_, seen_.fleet);
      return;
    }
    const RolloutNodes due = DueNodes(rollout_);
    if (due.empty()) {
      Finish();
      return;
    }
    const bool bake = due.front()->state() == v1::ROLLOUT_NODE_STATE_BAKING;
    if (bake ? StillBaking() : StopIfUntried(due)) return;
    const RolloutNodes batch = ChooseBatch(rollout_, due);
    if (batch.empty()) {
      const auto out = rollout_.nodes_size() -
                       std::ranges::count(rollout_.nodes(), v1::SERVICE_IN, &Node::service);
      Stop(rollout_, v1::OUTCOME_FAIL,
           "the nodes that are out of service have used up --max-unavailable",
           absl::StrCat("resume with --max-unavailable ", out + 2,
                        ", or name repaired nodes to it"));
      return;
    }
    RolloutNodes leaving = batch;
    std::erase_if(leaving, [](const Node* node) { return node->service() != v1::SERVICE_IN; });
    const v1::RolloutActionResult* cordoned = Ask(Action::KIND_FIND_CORDONED, NamesOf(leaving));
    if (cordoned == nullptr) return;
    for (Node* node : leaving) node->set_was_cordoned(cordoned->found().contains(node->name()));
    for (Node* node : batch) {
      node->set_state(v1::ROLLOUT_NODE_STATE_ACTIVE);
      TakeOutOfService(*node, absl::StrCat(bake ? "checking driver " : "moving to driver ",
                                           WantedDriver(rollout_, *node)));
    }
    if (!bake) rollout_.clear_bake_end_time();
    rollout_.mutable_batch()->set_wave(batch.front()->wave());
    rollout_.mutable_batch()->set_bake(bake);
    Begin(v1::ROLLOUT_STEP_DRAIN);
  }

  bool StillBaking() {
    if (!rollout_.has_bake_end_time()) {
      *rollout_.mutable_bake_end_time() = ToTimestamp(seen_.now + ToDuration(spec_.bake()));
    }
    if (seen_.now >= FromTimestamp(rollout_.bake_end_time())) return false;
    orders_.waiting_for = "the bake to end at " + FormatTime(rollout_.bake_end_time());
    return true;
  }

  // A later wave must not be the first to try the driver on a model.
  bool StopIfUntried(const RolloutNodes& due) {
    if (rollout_.rolling_back()) return false;
    const RolloutNodes deferred = NodesThatAre(v1::ROLLOUT_NODE_STATE_DEFERRED, rollout_);
    const auto untried = std::ranges::find_if(deferred, [&](const Node* node) {
      return node->wave() < due.front()->wave() && !IsProven(rollout_, node->gpus()) &&
             std::ranges::count(due, node->gpus(), &Node::gpus) > 0;
    });
    if (untried == deferred.end()) return false;
    Stop(rollout_, v1::OUTCOME_INCONCLUSIVE,
         absl::StrCat("no node with ", (*untried)->gpus(), " was free for its first wave"),
         "resume with a longer --drain-timeout");
    return true;
  }

  void Finish() {
    const RolloutNodes deferred = NodesThatAre(v1::ROLLOUT_NODE_STATE_DEFERRED, rollout_);
    if (deferred.empty()) {
      auto& drivers = *Order(Action::KIND_FINISH, {}).mutable_drivers();
      for (const auto& [name, reported] : seen_.fleet) drivers[name] = DriverOf(seen_.fleet, name);
      return;
    }
    Stop(rollout_, v1::OUTCOME_INCONCLUSIVE,
         FormatFirst(NamesOf(deferred)) + " stayed busy or offline",
         "resume with a longer --drain-timeout, or release what is to keep its driver");
  }

  void AwaitIdle() {
    const v1::RolloutActionResult* answer = Ask(Action::KIND_FIND_BUSY, NamesOf(batch_));
    if (answer == nullptr) return;
    Reasons busy = ToReasons(answer->found(), batch_);
    for (const Node* node : batch_) {
      // A rollback may be just what brings it back.
      if (!Reported(node->name()).online() && !rollout_.rolling_back()) {
        busy.emplace(node->name(), "its agent is offline");
      }
    }
    if (!busy.empty()) {
      Overdue(spec_.drain_timeout()) ? Defer(rollout_, busy) : WaitFor(busy);
    } else if (rollout_.batch().bake()) {
      Begin(v1::ROLLOUT_STEP_GATE);
    } else if (batch_.front()->strayed() || batch_.front()->moved()) {
      BeginChange();
    } else {
      Begin(v1::ROLLOUT_STEP_BASELINE);
    }
  }

  // Measuring.

  bool InPairs() const {
    return step_ != v1::ROLLOUT_STEP_BASELINE && step_ != v1::ROLLOUT_STEP_GATE;
  }

  RolloutNodes NodesWithPartners() const {
    RolloutNodes nodes = batch_;
    std::erase_if(nodes, [&](const Node* node) {
      return !spec_.pairs() || std::ranges::count(batch_, node->gpus(), &Node::gpus) < 2;
    });
    return nodes;
  }

  v1::RunSpec SpecFor(const NodeNames& nodes) const {
    v1::RunSpec spec;
    spec.set_suite(InPairs() ? "nccl" : spec_.suite());
    spec.set_nodes(absl::StrJoin(nodes, ","));
    spec.set_trials(spec_.trials());
    if (InPairs()) {
      spec.set_group("pairs");
      spec.add_benchmarks("nccl/all_reduce");
    } else {
      *spec.mutable_suite_patterns() = spec_.suite_patterns();
    }
    return spec;
  }

  // Nothing until the back end has said which are idle.
  std::optional<NodeNames> FindControls() {
    const Node& first = *batch_.front();
    const int earlier = ControlBaselineOf(rollout_, step_ == v1::ROLLOUT_STEP_PAIR_GATE);
    NodeNames candidates;
    size_t enough = 0;
    if (step_ != v1::ROLLOUT_STEP_BASELINE) {
      candidates = EarlierControls(rollout_, earlier, seen_);
      enough = candidates.size();
    } else if (spec_.controls()) {
      candidates = ControlCandidates(rollout_, batch_, seen_);
      std::set<std::string_view> kinds;
      for (const Node* node : batch_) kinds.insert(node->gpus());
      enough = kMostControls * kinds.size();
    }
    const v1::RolloutActionResult* answer = Ask(Action::KIND_FIND_IDLE, candidates, enough);
    if (answer == nullptr) return std::nullopt;
    const Reasons idle(answer->found().begin(), answer->found().end());
    NodeNames controls = ChooseControls(candidates, idle, first.from_driver(), seen_.fleet);
    if (!InPairs() || controls.empty()) return controls;
    return step_ == v1::ROLLOUT_STEP_PAIR_BASELINE ? PairOff(controls, seen_.fleet)
                                                   : WholeGroups(controls, seen_.runs.at(earlier));
  }

  // Returns whether there turned out to be nothing to measure.
  bool StartRuns(const RolloutNodes& nodes) {
    const std::optional<NodeNames> controls = FindControls();
    if (!controls) return false;
    if (!nodes.empty()) orders_.run = SpecFor(NamesOf(nodes));
    if (!controls->empty()) {
      v1::RunSpec& spec = orders_.control_run.emplace(SpecFor(*controls));
      spec.set_control(true);
      spec.set_give_way(true);
    }
    return nodes.empty() && controls->empty();
  }

  const v1::Run& RunOf(int id) const {
    const auto run = seen_.runs.find(id);
    return run == seen_.runs.end() ? v1::Run::default_instance() : run->second;
  }

  // A run that is gone has ended too: all of its nodes gave way.
  static bool HasEnded(const v1::Run& run) {
    return run.id() == 0 || run.state() >= v1::RUN_STATE_DONE;
  }

  bool ControlsHaveEnded() {
    const v1::Run& run = RunOf(rollout_.batch().control_run());
    if (HasEnded(run)) return true;
    orders_.waiting_for = absl::StrCat("the controls in run ", run.id());
    if (Overdue(spec_.drain_timeout())) orders_.cancel_run = run.id();
    return false;
  }

  // By a person, who gives no reason. The step is begun anew, so that a resume gets a fresh run.
  bool StopIfCancelled(const v1::Run& run) {
    const bool cancelled = std::ranges::any_of(run.tasks(), [&](const v1::Task& task) {
      return task.state() == v1::RUN_STATE_CANCELLED && task.error().empty() &&
             std::ranges::count(batch_, task.node(), &Node::name) > 0;
    });
    if (!cancelled) return false;
    Begin(step_);
    Stop(rollout_, v1::OUTCOME_UNSPECIFIED, absl::StrCat("run ", run.id(), " was cancelled"));
    return true;
  }

  // Starts the step's runs, or looks at them. Nothing until they have ended.
  std::optional<Measured> Measure(const RolloutNodes& nodes) {
    const bool started =
        rollout_.batch().run() != 0 || (nodes.empty() && rollout_.batch().control_run() != 0);
    if (!started && !StartRuns(nodes)) return std::nullopt;
    Measured measured = {.run = RunOf(rollout_.batch().run())};
    if (StopIfCancelled(measured.run)) return std::nullopt;
    Reasons busy;
    bool others_working = false;
    for (const v1::Task& task : measured.run.tasks()) {
      if (task.state() == v1::RUN_STATE_DONE ||
          std::ranges::count(nodes, task.node(), &Node::name) == 0) {
        continue;
      }
      measured.unfinished[task.node()] = task.error().empty() ? "it did not finish" : task.error();
      if (const std::string& why = Reported(task.node()).busy(); !why.empty()) {
        busy[task.node()] = why;
      } else {
        others_working |= IsWorking(task);
      }
    }
    // An agent sees work that the back end does not know of. That too gets --drain-timeout.
    const bool patient = busy.empty() || !Overdue(spec_.drain_timeout());
    if (!HasEnded(measured.run) && (patient || others_working)) {
      if (!busy.empty()) WaitFor(busy);
      return std::nullopt;
    }
    if (!ControlsHaveEnded()) return std::nullopt;
    if (!HasEnded(measured.run)) {
      orders_.cancel_run = measured.run.id();
    } else if (!busy.empty() && patient) {
      MeasureAgain();
      return std::nullopt;
    }
    return measured;
  }

  // A node that is queued with a pair may be waiting only for its partner.
  bool IsWorking(const v1::Task& task) const {
    return task.state() == v1::RUN_STATE_RUNNING ||
           (task.state() == v1::RUN_STATE_QUEUED && !InPairs());
  }

  // Within the step's time-out.
  void MeasureAgain() {
    const google::protobuf::Timestamp begun = rollout_.batch().step_time();
    Begin(step_);
    *rollout_.mutable_batch()->mutable_step_time() = begun;
  }

  // Only on the nodes that had controls of their own kind.
  void NoteControls() {
    const v1::Run& run = RunOf(rollout_.batch().control_run());
    for (Node* node : batch_) {
      const bool had_some = std::ranges::any_of(run.tasks(), [&](const v1::Task& task) {
        return task.state() == v1::RUN_STATE_DONE &&
               FormatGpus(Reported(task.node()).inventory().gpus()) == node->gpus();
      });
      const int id = had_some ? run.id() : 0;
      InPairs() ? node->set_pair_control_run(id) : node->set_control_run(id);
    }
  }

  void MeasureBaseline(const RolloutNodes& nodes) {
    if (InPairs() && !spec_.pairs()) {
      BeginChange();
      return;
    }
    // Even with no pair in the batch, pairs of controls give a lone node something to be held to.
    const std::optional<Measured> measured = Measure(nodes);
    if (!measured) return;
    // Either way the step is taken again, and the nodes that are left keep their trials.
    if (!measured->unfinished.empty()) {
      Defer(rollout_, measured->unfinished);
      return;
    }
    if (!InPairs() && !seen_.sick) {
      orders_.examine = NamesOf(nodes);
      return;
    }
    Reasons broken = seen_.sick.value_or(Reasons());
    for (const v1::Task& task : measured->run.tasks()) {
      const auto node = std::ranges::find(nodes, task.node(), &Node::name);
      if (node == nodes.end()) continue;
      if (InPairs()) {
        (*node)->set_pair_baseline_run(measured->run.id());
        NotePartners(measured->run, task, **node);
      } else {
        (*node)->set_baseline_run(measured->run.id());
        (*node)->set_own_fault(broken.contains(task.node()));
      }
      if (task.failed_results() == 0) continue;
      broken[task.node()] = absl::StrCat("it had failures before the upgrade; see gpugate results ",
                                         measured->run.id());
    }
    NoteControls();
    if (!broken.empty()) {
      MarkFailed(rollout_, WithPartners(broken));
    } else if (rollout_.rolling_back()) {
      Pass(rollout_);  // Repaired nodes that never left their old driver.
    } else {
      InPairs() ? BeginChange() : Begin(v1::ROLLOUT_STEP_PAIR_BASELINE);
    }
  }

  // Changing the driver.

  void BeginChange() {
    for (Node* node : batch_) {
      node->set_moved(true);
      node->set_unproven(true);
      node->clear_verdict();
      node->clear_pair_verdict();
    }
    Begin(v1::ROLLOUT_STEP_CHANGE_DRIVER);
  }

  // A site's command may only have set a reboot going, so it can act after it has returned.
  bool MayStillChange(const Node& node) const {
    const v1::DriverChange& change = node.change();
    const absl::Duration timeout = ToDuration(spec_.upgrade_timeout());
    if (!node.has_change() || IsVersion(DriverOf(seen_.fleet, node.name()), change.driver()) ||
        Elapsed(change.time(), timeout)) {
      return false;
    }
    const bool offline = !Reported(node.name()).online();
    const bool recent = !Elapsed(change.time(), kReconnection);
    if (change.answer() == v1::DriverChange::ANSWER_SUCCEEDED) return true;
    if (change.answer() == v1::DriverChange::ANSWER_FAILED) return offline && recent;
    return offline || (recent && change.driver() != WantedDriver(rollout_, node));
  }

  // A node that still reports its old driver may have half of the new one, so it is rolled back
  // once.
  bool NeedsCommand(const Node& node) const {
    if (!WhyNotBack(node, /*must_be_online=*/false).empty()) return true;
    return rollout_.rolling_back() &&
           (node.change().driver() != node.from_driver() ||
            node.change().answer() != v1::DriverChange::ANSWER_SUCCEEDED);
  }

  void ChangeDriver() {
    // The GPU Operator is told a state and not a change, and so is told for every node.
    if (rollout_.backend() != v1::ROLLOUT_BACKEND_COMMANDS) {
      Order(Action::KIND_CHANGE_DRIVER, NamesOf(batch_));
      return;
    }
    Reasons changing;
    NodeNames nodes;
    for (const Node* node : batch_) {
      if (MayStillChange(*node)) {
        changing[node->name()] = absl::StrCat("it may still get driver ", node->change().driver(),
                                              ", for up to --upgrade-timeout");
      }
      if (NeedsCommand(*node)) nodes.push_back(node->name());
    }
    if (!changing.empty()) {
      WaitFor(changing);
    } else if (nodes.empty()) {
      Begin(v1::ROLLOUT_STEP_AWAIT_DRIVER);
    } else {
      Order(Action::KIND_CHANGE_DRIVER, nodes);
    }
  }

  // Empty if it is back.
  std::string WhyNotBack(const Node& node, bool must_be_online = true) const {
    const v1::Node& reported = Reported(node.name());
    if (must_be_online && !reported.online()) return "its agent is offline";
    if (!reported.inventory().cuda_error().empty()) return reported.inventory().cuda_error();
    const std::string driver = DriverOf(seen_.fleet, node.name());
    return IsVersion(driver, WantedDriver(rollout_, node)) ? ""
                                                           : "it reports driver " + OrNone(driver);
  }

  // Whether every node of the batch is up with its driver. Those that are not fail in the end.
  bool AllAreBack(Reasons away) {
    for (const Node* node : batch_) {
      if (std::string why = WhyNotBack(*node); !why.empty()) away.emplace(node->name(), why);
    }
    if (away.empty()) return true;
    const bool lately_seen = std::ranges::any_of(away, [&](const auto& entry) {
      const v1::Node& reported = Reported(entry.first);
      return !reported.online() &&
             !Elapsed(reported.last_seen_time(), ToDuration(spec_.upgrade_timeout()));
    });
    if (!Overdue(spec_.upgrade_timeout()) ||
        (lately_seen && step_ != v1::ROLLOUT_STEP_AWAIT_DRIVER)) {
      WaitFor(away);
      return false;
    }
    for (auto& [name, why] : away) {
      why = absl::StrCat("it was not back with driver ", WantedDriver(rollout_, *batch_.front()),
                         " after ", absl::FormatDuration(ToDuration(spec_.upgrade_timeout())), " (",
                         why, ")");
    }
    MarkFailed(rollout_, away, "to wait longer, resume with --upgrade-timeout");
    return false;
  }

  void AwaitDriver() {
    // Once a site's command has returned, only the agents know more.
    const bool ask = rollout_.backend() != v1::ROLLOUT_BACKEND_COMMANDS;
    const v1::RolloutActionResult* answer =
        Ask(Action::KIND_CHECK_CHANGE, ask ? NamesOf(batch_) : NodeNames());
    if (answer == nullptr) return;
    if (const Reasons failed = ToReasons(answer->failed(), batch_); !failed.empty()) {
      MarkFailed(rollout_, failed);
    } else if (AllAreBack(ToReasons(answer->found(), batch_))) {
      Begin(v1::ROLLOUT_STEP_GATE);
    }
  }

  // Gating.

  // A pair's result is kept as its first node's, and does not tell which of them is at fault.
  Reasons WithPartners(Reasons reasons) const {
    if (!InPairs()) return reasons;
    if (step_ == v1::ROLLOUT_STEP_NEW_PAIR_GATE) {
      const std::string reason = reasons.begin()->second;
      reasons.clear();
      for (const Node* node : NewPair()) reasons[node->name()] = reason;
      return reasons;
    }
    for (const Node* node : batch_) {
      const auto own = reasons.find(node->name());
      if (own == reasons.end()) continue;
      for (const std::string& partner : node->partners()) reasons.emplace(partner, own->second);
    }
    return reasons;
  }

  void AddControls(const Node& first, v1::GateRequest& request) const {
    constexpr size_t kMostVerdicts = 32;
    request.mutable_controls()->set_baseline_run(ControlBaselineOf(rollout_, InPairs()));
    request.mutable_controls()->set_candidate_run(RunOf(rollout_.batch().control_run()).id());
    if (rollout_.rolling_back() || rollout_.batch().bake()) return;
    std::set<int, std::greater<>> verdicts;
    for (const Node& node : rollout_.nodes()) {
      if (node.moved() && !node.unproven() && node.state() != v1::ROLLOUT_NODE_STATE_RELEASED &&
          node.from_driver() == first.from_driver()) {
        verdicts.insert(InPairs() ? node.pair_verdict() : node.verdict());
      }
    }
    for (const int verdict : verdicts) {
      if (verdict != 0 && std::cmp_less(request.earlier_verdicts_size(), kMostVerdicts))
        request.add_earlier_verdicts(verdict);
    }
  }

  v1::GateRequest RequestFor(const RolloutNodes& nodes, int run) const {
    const Node& first = *nodes.front();
    v1::GateRequest request;
    v1::Policy& policy = *request.mutable_policy() = spec_.policy();
    // No node returns on the evidence of others, and pairs run nothing but all-reduce.
    policy.clear_min_coverage();
    if (InPairs()) policy.clear_required();
    if (step_ == v1::ROLLOUT_STEP_NEW_PAIR_GATE) {
      for (const int peers : LikePairRuns(rollout_, first)) request.add_peer_runs(peers);
      request.set_baseline(absl::StrCat("run=", request.peer_runs(0)));
      request.set_candidate(absl::StrCat("run=", run));
      request.set_nodes(absl::StrJoin(rollout_.batch().new_pair(), ","));
      return request;
    }
    const int baseline = InPairs() ? first.pair_baseline_run() : first.baseline_run();
    // With the drivers named, trials on any other are no evidence.
    request.set_baseline(absl::StrCat(baseline == 0 ? "" : absl::StrCat("run=", baseline, ","),
                                      "stack=default,driver=", first.from_driver()));
    request.set_candidate(
        absl::StrCat("run=", run, ",driver=", WantedDriver(rollout_, first), "*"));
    request.set_nodes(absl::StrJoin(NamesOf(nodes), ","));
    if (spec_.controls()) AddControls(first, request);
    return request;
  }

  // A control is no part of the verdict, but a fault on the new driver must not go unseen.
  bool StopIfControlFailed() {
    const v1::Run& run = RunOf(rollout_.batch().control_run());
    const auto failed = std::ranges::find_if(run.tasks(), [&](const v1::Task& task) {
      return task.failed_results() > 0 &&
             IsVersion(DriverOf(seen_.fleet, task.node()), spec_.driver());
    });
    if (failed == run.tasks().end() || rollout_.rolling_back()) return false;
    Stop(rollout_, v1::OUTCOME_FAIL,
         absl::StrCat(failed->node(),
                      ", which is in service on the new driver, had failures as a "
                      "control; see gpugate results ",
                      run.id()),
         "mend or drain that node, and resume");
    return true;
  }

  void Fail(const RolloutNodes& nodes, const v1::Verdict& verdict) {
    const bool failed = verdict.outcome() == v1::OUTCOME_FAIL;
    const bool own_fault = failed && rollout_.rolling_back();
    const std::string blame =
        own_fault ? ", on the old driver, so the fault is the node's and not the driver's" : "";
    Reasons culprits = failed ? Culprits(verdict) : Reasons();
    if (!culprits.empty()) culprits = WithPartners(culprits);
    for (auto& [name, reason] : culprits) reason += blame;
    for (Node* node : nodes) {
      if (!culprits.empty() && !culprits.contains(node->name())) continue;
      node->set_unproven(true);
      node->set_own_fault(own_fault);
    }
    // Failing a node that is not in the batch would change nothing, for ever.
    std::erase_if(culprits, [&](const auto& culprit) {
      return std::ranges::count(nodes, culprit.first, &Node::name) == 0;
    });
    if (culprits.empty()) {
      Stop(rollout_, verdict.outcome(), Outline(verdict).reason + blame, WayPast(verdict));
    } else {
      MarkFailed(rollout_, culprits, WayPast(verdict));
    }
    if (rollout_.state() == v1::ROLLOUT_STATE_STOPPED) rollout_.set_verdict(verdict.id());
  }

  // After nodes are set aside, this judges the same run again without them.
  bool Passes(const RolloutNodes& nodes) {
    const std::optional<Measured> measured = Measure(nodes);
    if (!measured || StopIfControlFailed()) return false;
    if (!measured->unfinished.empty()) {
      MarkFailed(rollout_, WithPartners(measured->unfinished));
      return false;
    }
    // An agent that is only reconnecting must not make the verdict inconclusive.
    if (!AllAreBack({})) return false;
    if (!seen_.verdict) {
      orders_.gate = RequestFor(nodes, rollout_.batch().run());
      return false;
    }
    for (Node* node : nodes) {
      InPairs() ? node->set_pair_verdict(seen_.verdict->id())
                : node->set_verdict(seen_.verdict->id());
    }
    if (seen_.verdict->outcome() == v1::OUTCOME_PASS) return true;
    Fail(nodes, *seen_.verdict);
    return false;
  }

  // The coordinator pairs by name, so leaving out whole pairs keeps the others as they were.
  void GatePairs() {
    const auto in_batch = [&](const std::string& name) {
      return std::ranges::count(batch_, name, &Node::name) > 0;
    };
    RolloutNodes whole = batch_;
    std::erase_if(whole, [&](const Node* node) {
      return node->partners().empty() || !std::ranges::all_of(node->partners(), in_batch);
    });
    if (!whole.empty() && !Passes(whole)) return;
    rollout_.mutable_batch()->clear_paired();
    for (Node* node : batch_) {
      if (std::ranges::count(whole, node) == 0) node->clear_pair_verdict();
      if (node->pair_verdict() != 0 || !spec_.pairs() || LikePairRuns(rollout_, *node).empty()) {
        rollout_.mutable_batch()->add_paired(node->name());
      }
    }
    Begin(v1::ROLLOUT_STEP_NEW_PAIR_GATE);
  }

  RolloutNodes Unpaired() const {
    RolloutNodes nodes = batch_;
    std::erase_if(nodes, [&](const Node* node) {
      return std::ranges::count(rollout_.batch().paired(), node->name()) > 0;
    });
    return nodes;
  }

  // Those of the new pair that it is there to judge.
  RolloutNodes NewPair() const {
    RolloutNodes nodes = Unpaired();
    std::erase_if(nodes, [&](const Node* node) {
      return std::ranges::count(rollout_.batch().new_pair(), node->name()) == 0;
    });
    return nodes;
  }

  void StartNewPair(const Node& node, const std::string& partner, bool borrowed) {
    const NodeNames pair = {node.name(), partner};
    rollout_.mutable_batch()->mutable_new_pair()->Assign(pair.begin(), pair.end());
    orders_.run.emplace(SpecFor(pair)).set_give_way(borrowed);
  }

  void FindPartner(const RolloutNodes& unpaired) {
    const Node& node = *unpaired.front();
    for (const RolloutNodes* nodes : {&unpaired, &batch_}) {
      for (const Node* other : *nodes) {
        if (other == &node || other->gpus() != node.gpus()) continue;
        StartNewPair(node, other->name(), /*borrowed=*/false);
        return;
      }
    }
    const NodeNames candidates = PartnerCandidates(rollout_, node, seen_);
    const v1::RolloutActionResult* idle = Ask(Action::KIND_FIND_IDLE, candidates, 1);
    if (idle == nullptr) return;
    const auto partner = std::ranges::find_if(
        candidates, [&](const std::string& name) { return idle->found().contains(name); });
    // Only a node that has lost its partner is worth a wait. One that had none was planned so.
    const bool patient = !node.partners().empty() && !Overdue(spec_.drain_timeout());
    const bool tried = rollout_.batch().new_pair_size() > 0;
    if (partner != candidates.end() && (patient || !tried)) {
      StartNewPair(node, *partner, /*borrowed=*/true);
    } else if (patient && !candidates.empty()) {
      WaitFor({{node.name(), "it needs an idle partner for all-reduce"}});
    } else {
      rollout_.mutable_batch()->add_paired(node.name());
      Begin(step_);
    }
  }

  void GateNewPair() {
    const RolloutNodes unpaired = Unpaired();
    if (unpaired.empty()) {
      if (AllAreBack({})) Pass(rollout_);
      return;
    }
    const RolloutNodes pair = NewPair();
    const v1::Run& run = RunOf(rollout_.batch().run());
    const bool gave_way =
        run.id() == 0 || (run.spec().give_way() && run.state() == v1::RUN_STATE_CANCELLED &&
                          run.tasks(0).failed_results() == 0);
    if (rollout_.batch().run() == 0) {
      FindPartner(unpaired);
    } else if (pair.empty()) {
      Begin(step_);
    } else if (gave_way) {
      rollout_.mutable_batch()->clear_run();
      rollout_.set_steps(rollout_.steps() + 1);
    } else if (Passes(pair)) {
      for (const Node* node : pair) rollout_.mutable_batch()->add_paired(node->name());
      Begin(step_);
    }
  }

  v1::Rollout& rollout_;
  const v1::RolloutSpec& spec_;
  const Observations& seen_;
  Orders& orders_;
  const v1::RolloutStep step_;
  const RolloutNodes batch_;
};

}  // namespace

std::vector<int> RunsToObserve(const v1::Rollout& rollout) {
  std::vector<int> runs = {rollout.batch().run(), rollout.batch().control_run(),
                           ControlBaselineOf(rollout, /*of_pairs=*/false),
                           ControlBaselineOf(rollout, /*of_pairs=*/true)};
  std::erase(runs, 0);
  return runs;
}

Orders Step(v1::Rollout& rollout, const Observations& seen) {
  Orders orders;
  Stepper(rollout, seen, orders).Take();
  return orders;
}

}  // namespace gpugate
