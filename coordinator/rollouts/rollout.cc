#include "coordinator/rollouts/rollout.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;

constexpr auto kPending = v1::ROLLOUT_NODE_STATE_PENDING;
constexpr auto kActive = v1::ROLLOUT_NODE_STATE_ACTIVE;
constexpr auto kBaking = v1::ROLLOUT_NODE_STATE_BAKING;
constexpr auto kDeferred = v1::ROLLOUT_NODE_STATE_DEFERRED;
constexpr auto kRestored = v1::ROLLOUT_NODE_STATE_RESTORED;
constexpr auto kSetAside = v1::ROLLOUT_NODE_STATE_SET_ASIDE;

// "gpu-1, gpu-2: the first one's reason".
std::string Summary(const Reasons& reasons) {
  std::vector<std::string> names;
  for (const auto& [name, reason] : reasons) names.push_back(name);
  return absl::StrCat(FormatFirst(names), ": ", reasons.begin()->second);
}

// One that has been deferred less often, so that two busy nodes cannot trade places for ever.
Node* FindStandIn(v1::Rollout& rollout, const Node& busy) {
  Node* best = nullptr;
  for (Node* node : NodesThatAre(kPending, rollout)) {
    if (node->gpus() == busy.gpus() && node->wave() > busy.wave() &&
        node->deferrals() < (best == nullptr ? busy : *best).deferrals()) {
      best = node;
    }
  }
  return best;
}

void DeferUpgrade(v1::Rollout& rollout, Node& node) {
  node.set_deferrals(node.deferrals() + 1);
  node.set_state(rollout.has_undo() ? kSetAside : kDeferred);
  if (rollout.rolling_back() || node.moved()) return;
  ForgetBaselines(node);
  if (Node* stand_in = FindStandIn(rollout, node)) {
    const int later = stand_in->wave();
    stand_in->set_wave(node.wave());
    node.set_wave(later);
    node.set_state(kPending);
  }
}

// Returns whether its wave can do without it: at least one like node has to be checked again.
bool SkipBake(const v1::Rollout& rollout, Node& node) {
  const bool spared = std::ranges::any_of(rollout.nodes(), [&](const Node& other) {
    return &other != &node && other.gpus() == node.gpus() && other.wave() == node.wave() &&
           (other.baked() || other.state() == kActive || other.state() == kBaking);
  });
  if (!spared) {
    node.set_state(kBaking);
  } else {
    node.set_state(node.unproven() ? kSetAside : v1::ROLLOUT_NODE_STATE_UPGRADED);
  }
  return spared;
}

// The GPUs, if there are any, of which most nodes in the batch are bad. One bad node is enough only
// until a like node has passed.
std::string WholeModel(v1::Rollout& rollout, const Reasons& bad) {
  std::map<std::string, int> failures;
  std::map<std::string, int> survivors;
  for (const Node* node : NodesThatAre(kActive, rollout)) {
    // Found sick before its upgrade, it says nothing of the driver.
    if (node->own_fault() && !node->moved()) continue;
    ++(bad.contains(node->name()) ? failures : survivors)[node->gpus()];
  }
  for (const auto& [gpus, count] : failures) {
    if (count > survivors[gpus] && (count > 1 || !IsProven(rollout, gpus))) return gpus;
  }
  return "";
}

}  // namespace

Fleet FleetByName(std::vector<v1::Node> nodes) {
  Fleet fleet;
  for (v1::Node& node : nodes) fleet[node.name()].Swap(&node);
  return fleet;
}

std::string DriverOf(const Fleet& fleet, const std::string& node) {
  const auto found = fleet.find(node);
  if (found == fleet.end()) return "";
  const auto& versions = found->second.inventory().default_stack().versions();
  return versions.contains("driver") ? versions.at("driver") : "";
}

bool HasStrayed(const Fleet& fleet, const std::string& node, const std::string& recorded) {
  const std::string driver = DriverOf(fleet, node);
  return !driver.empty() && driver != recorded;
}

bool IsVersion(std::string_view reported, std::string_view wanted) {
  return reported == wanted || reported.starts_with(absl::StrCat(wanted, "."));
}

const std::string& WantedDriver(const v1::Rollout& rollout, const Node& node) {
  return rollout.rolling_back() ? node.from_driver() : rollout.spec().driver();
}

RolloutNodes NodesThatAre(v1::RolloutNodeState state, v1::Rollout& rollout) {
  RolloutNodes nodes;
  for (Node& node : *rollout.mutable_nodes()) {
    if (node.state() == state) nodes.push_back(&node);
  }
  return nodes;
}

std::vector<std::string> NamesOf(const RolloutNodes& nodes) {
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), &Node::name);
  return names;
}

bool HasEnded(const v1::Rollout& rollout) { return rollout.state() >= v1::ROLLOUT_STATE_DONE; }

absl::StatusOr<v1::Rollout> Unpack(const v1::StoredRollout& stored) {
  v1::Rollout rollout;
  if (!rollout.ParseFromString(stored.progress())) {
    return absl::DataLossError(absl::StrCat("rollout ", stored.id(), " cannot be read"));
  }
  rollout.set_id(stored.id());
  return rollout;
}

std::vector<std::string> HeldNodes(const v1::Rollout& rollout) {
  std::vector<std::string> held;
  for (const Node& node : rollout.nodes()) {
    const bool waiting = node.state() == kPending || node.state() == kDeferred;
    if (node.service() != v1::SERVICE_IN || (waiting && !HasEnded(rollout))) {
      held.push_back(node.name());
    }
  }
  return held;
}

bool IsProven(const v1::Rollout& rollout, const std::string& gpus) {
  return std::ranges::any_of(rollout.nodes(), [&](const Node& node) {
    return node.gpus() == gpus &&
           (node.state() == kBaking || node.state() == v1::ROLLOUT_NODE_STATE_UPGRADED ||
            (node.state() == kRestored && rollout.rolling_back()));
  });
}

void TakeOutOfService(Node& node, const std::string& reason) {
  node.set_service(v1::SERVICE_LEAVING);
  node.set_reason(Printable(reason));
}

void ReturnToService(Node& node) {
  if (node.service() != v1::SERVICE_IN && !node.unproven()) node.set_service(v1::SERVICE_RETURNING);
}

void ForgetBaselines(Node& node) {
  node.clear_baseline_run();
  node.clear_pair_baseline_run();
  node.clear_control_run();
  node.clear_pair_control_run();
  node.clear_partners();
}

void BeginStep(v1::Rollout& rollout, v1::RolloutStep step, absl::Time now) {
  v1::RolloutBatch& batch = *rollout.mutable_batch();
  batch.set_step(step);
  *batch.mutable_step_time() = ToTimestamp(now);
  batch.clear_run();
  batch.clear_control_run();
  batch.clear_new_pair();
  rollout.set_steps(rollout.steps() + 1);
}

void Pass(v1::Rollout& rollout) {
  const v1::RolloutBatch& batch = rollout.batch();
  const bool more_waves = std::ranges::any_of(rollout.nodes(), [&](const Node& node) {
    return node.state() == kPending && node.wave() > batch.wave();
  });
  v1::RolloutNodeState state = v1::ROLLOUT_NODE_STATE_UPGRADED;
  if (rollout.rolling_back()) {
    state = kRestored;
  } else if (rollout.spec().has_bake() && more_waves && !batch.bake()) {
    state = kBaking;
  }
  for (Node* node : NodesThatAre(kActive, rollout)) {
    node->set_state(state);
    node->set_baked(batch.bake());
    node->set_unproven(false);
    node->set_own_fault(false);
    node->clear_reason();
    ReturnToService(*node);
  }
  rollout.clear_batch();
}

void Stop(v1::Rollout& rollout, v1::Outcome outcome, const std::string& reason,
          const std::string& way_out) {
  rollout.set_state(v1::ROLLOUT_STATE_STOPPED);
  rollout.set_outcome(outcome);
  rollout.set_reason(Printable(way_out.empty() ? reason : absl::StrCat(reason, "; ", way_out)));
  for (Node* node : NodesThatAre(kActive, rollout)) TakeOutOfService(*node, "stopped: " + reason);
}

void Restart(v1::Rollout& rollout) {
  rollout.set_state(v1::ROLLOUT_STATE_RUNNING);
  rollout.clear_outcome();
  rollout.clear_reason();
  rollout.clear_verdict();
}

void Defer(v1::Rollout& rollout, const Reasons& busy) {
  Reasons unchecked;
  for (Node* node : NodesThatAre(kActive, rollout)) {
    if (!busy.contains(node->name())) continue;
    node->set_reason(Printable("deferred: " + busy.at(node->name())));
    ReturnToService(*node);
    if (!rollout.batch().bake()) {
      DeferUpgrade(rollout, *node);
    } else if (!SkipBake(rollout, *node)) {
      unchecked[node->name()] = busy.at(node->name());
    }
  }
  if (unchecked.empty()) return;
  Stop(rollout, v1::OUTCOME_INCONCLUSIVE,
       "no node was free to be checked again after its bake: " + Summary(unchecked),
       "resume with a longer --drain-timeout");
}

void MarkFailed(v1::Rollout& rollout, const Reasons& bad, const std::string& way_out) {
  const size_t failed = NodesThatAre(kSetAside, rollout).size() + bad.size();
  const bool too_many = std::cmp_greater(failed, rollout.spec().max_failed_nodes());
  const std::string model = WholeModel(rollout, bad);
  if (!model.empty()) {
    Stop(rollout, v1::OUTCOME_FAIL,
         too_many ? Summary(bad)
                  : absl::StrCat("most nodes of the batch with ", model, " failed: ", Summary(bad)),
         way_out);
  } else if (too_many) {
    Stop(rollout, v1::OUTCOME_FAIL, Summary(bad),
         absl::StrCat("to go on without ", bad.size() == 1 ? "it" : "them",
                      ", resume with --max-failed-nodes ", failed, way_out.empty() ? "" : "; or ",
                      way_out));
  }
  const bool goes_on = !too_many && model.empty();
  for (Node* node : NodesThatAre(kActive, rollout)) {
    if (!bad.contains(node->name())) continue;
    node->set_unproven(true);
    if (goes_on) node->set_state(kSetAside);
    TakeOutOfService(*node,
                     absl::StrCat(goes_on ? "set aside: " : "failed: ", bad.at(node->name())));
  }
}

bool StopIfStrayed(v1::Rollout& rollout, const Fleet& fleet) {
  if (rollout.rolling_back()) return false;
  Reasons strays;
  const auto note = [&](const std::string& node, const std::string& recorded) {
    strays[node] = absl::StrCat("its driver changed from ", recorded, " to ", DriverOf(fleet, node),
                                " while it was held");
  };
  // Each is reported once, so that the rollout can be resumed.
  for (Node& node : *rollout.mutable_nodes()) {
    const bool waiting =
        node.state() == kPending || node.state() == kDeferred || node.state() == kActive;
    if (waiting && !node.moved() && !node.strayed() &&
        HasStrayed(fleet, node.name(), node.from_driver())) {
      note(node.name(), node.from_driver());
      node.set_strayed(true);
      node.set_reason(Printable(strays[node.name()]));
    }
  }
  for (auto& [name, recorded] : *rollout.mutable_bystanders()) {
    if (!HasStrayed(fleet, name, recorded)) continue;
    note(name, recorded);
    recorded = DriverOf(fleet, name);
  }
  if (strays.empty()) return false;
  Stop(rollout, v1::OUTCOME_FAIL, Summary(strays),
       "resume gates such a node against its earlier runs, and release leaves it as it is");
  // A stray cannot share its batch's baseline, so it waits for a batch of its own.
  for (Node* node : NodesThatAre(kActive, rollout)) {
    if (!strays.contains(node->name())) continue;
    node->set_state(kPending);
    node->set_unproven(true);
    ForgetBaselines(*node);
  }
  return true;
}

void BeginRollback(v1::Rollout& rollout, const Fleet& fleet) {
  for (Node& node : *rollout.mutable_nodes()) {
    if (node.wave() == 0 || node.state() == kRestored) continue;
    if (!node.moved() && HasStrayed(fleet, node.name(), node.from_driver())) node.set_strayed(true);
    if (node.moved() || node.strayed()) {
      node.set_state(kPending);
      // It may have passed a moment ago, but not on the driver that it is about to get.
      if (node.service() == v1::SERVICE_RETURNING)
        TakeOutOfService(node, "waiting to be rolled back");
    } else if (node.unproven()) {
      node.set_state(kSetAside);
    } else {
      node.set_state(v1::ROLLOUT_NODE_STATE_LEFT_OUT);
      node.set_reason("its driver was never changed");
      ReturnToService(node);
    }
  }
  rollout.set_rolling_back(true);
  rollout.clear_batch();
  rollout.clear_bake_end_time();
  Restart(rollout);
}

void BeginUndo(v1::Rollout& rollout, absl::Time now) {
  rollout.mutable_undo()->set_reason(rollout.reason());
  rollout.mutable_undo()->set_verdict(rollout.verdict());
  const int baseline = NodesThatAre(kActive, rollout).front()->baseline_run();
  for (Node& node : *rollout.mutable_nodes()) {
    const bool was_in_batch = node.state() == kSetAside && node.moved() && baseline != 0 &&
                              node.baseline_run() == baseline;
    if (node.state() != kActive && !was_in_batch) continue;
    node.set_state(kActive);
    node.set_unproven(true);
    TakeOutOfService(node, "failed, and is going back to driver " + node.from_driver());
  }
  rollout.set_rolling_back(true);
  rollout.mutable_batch()->set_bake(false);
  BeginStep(rollout, v1::ROLLOUT_STEP_DRAIN, now);
  Restart(rollout);
}

void EndUndo(v1::Rollout& rollout, const Fleet& fleet) {
  const bool others = std::ranges::any_of(rollout.nodes(), [](const Node& node) {
    return (node.moved() || node.strayed()) && node.state() != kRestored;
  });
  if (!others) {
    rollout.mutable_undo()->set_whole(true);
    BeginRollback(rollout, fleet);
    return;
  }
  rollout.set_rolling_back(false);
  Stop(rollout, v1::OUTCOME_FAIL, "the failed batch was rolled back: " + rollout.undo().reason());
  rollout.set_verdict(rollout.undo().verdict());
  rollout.clear_undo();
}

}  // namespace gpugate
