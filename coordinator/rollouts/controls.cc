#include "coordinator/rollouts/controls.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "formats/reports/values.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;

// Each costs the back end a question.
constexpr size_t kMostCandidates = 128;

std::string KindOf(const Fleet& fleet, const std::string& name) {
  return FormatGpus(fleet.at(name).inventory().gpus());
}

// A node that is in service, has no run to do, and is in nobody's doubt.
struct Available {
  std::string name;
  std::string gpus;
  std::string driver;
  const Node* part = nullptr;  // In the rollout; an empty one if it has none.
};

bool HasPassed(const Node& node) {
  return node.state() == v1::ROLLOUT_NODE_STATE_UPGRADED ||
         node.state() == v1::ROLLOUT_NODE_STATE_BAKING;
}

// Later waves first, since they keep their driver longest; then nodes outside the rollout.
std::vector<Available> AvailableNodes(const v1::Rollout& rollout, const Observations& seen) {
  std::map<std::string_view, const Node*> parts;
  for (const Node& node : rollout.nodes()) parts[node.name()] = &node;
  std::vector<Available> nodes;
  for (const auto& [name, reported] : seen.fleet) {
    const Node* part = parts.contains(name) ? parts[name] : &Node::default_instance();
    const bool in_doubt = part->service() > v1::SERVICE_IN || part->strayed() ||
                          part->state() == v1::ROLLOUT_NODE_STATE_RELEASED;
    const bool is_free = reported.online() && !seen.measuring.contains(name) &&
                         (reported.held_by() == 0 || reported.held_by() == rollout.id());
    if (in_doubt || !is_free || name.starts_with('-') || !reported.inventory().cuda_error().empty())
      continue;
    nodes.push_back({name, KindOf(seen.fleet, name), DriverOf(seen.fleet, name), part});
  }
  std::ranges::stable_sort(nodes, {}, [](const Available& node) { return -node.part->wave(); });
  return nodes;
}

}  // namespace

std::vector<std::string> ControlCandidates(const v1::Rollout& rollout, const RolloutNodes& batch,
                                           const Observations& seen) {
  // The kinds take turns, so that the search for idle nodes can end early.
  std::set<std::tuple<bool, size_t, std::string>> ranked;
  std::map<std::pair<bool, std::string>, size_t> counts;
  for (const Available& node : AvailableNodes(rollout, seen)) {
    const bool upgraded = node.driver != batch.front()->from_driver();
    if (std::ranges::count(batch, node.gpus, &Node::gpus) == 0 ||
        (upgraded && !HasPassed(*node.part)))
      continue;
    const size_t rank = counts[{upgraded, node.gpus}]++;
    if (rank < kMostCandidates) ranked.emplace(upgraded, rank, node.name);
  }
  std::vector<std::string> names;
  names.reserve(ranked.size());
  for (const auto& [upgraded, rank, name] : ranked) names.push_back(name);
  return names;
}

std::vector<std::string> ChooseControls(const std::vector<std::string>& candidates,
                                        const Reasons& idle, const std::string& old_driver,
                                        const Fleet& fleet) {
  std::map<std::string, std::vector<std::string>> kinds;
  for (const std::string& name : candidates) {
    std::vector<std::string>& alike = kinds[KindOf(fleet, name)];
    if (idle.contains(name) && alike.size() < kMostControls) alike.push_back(name);
  }
  const auto is_old = [&](const std::string& name) { return DriverOf(fleet, name) == old_driver; };
  std::vector<std::string> controls;
  for (auto& [gpus, alike] : kinds) {
    // Enough to check each other as pairs too.
    if (std::cmp_greater_equal(std::ranges::count_if(alike, is_old), 2 * kFewestControls)) {
      std::erase_if(alike, std::not_fn(is_old));
    }
    if (alike.size() >= kFewestControls)
      controls.insert(controls.end(), alike.begin(), alike.end());
  }
  return controls;
}

std::vector<std::string> EarlierControls(const v1::Rollout& rollout, int run,
                                         const Observations& seen) {
  std::vector<std::string> names;
  if (!seen.runs.contains(run)) return names;
  const v1::Run& earlier = seen.runs.at(run);
  for (const Available& node : AvailableNodes(rollout, seen)) {
    const auto task = std::ranges::find(earlier.tasks(), node.name, &v1::Task::node);
    if (task != earlier.tasks().end() && task->state() == v1::RUN_STATE_DONE &&
        node.part->change().time().seconds() <= earlier.create_time().seconds()) {
      names.push_back(node.name);
    }
  }
  return names;
}

std::vector<std::string> PairOff(const std::vector<std::string>& nodes, const Fleet& fleet) {
  std::map<std::string, std::string> waiting;  // By kind.
  std::vector<std::string> paired;
  for (const std::string& name : nodes) {
    const auto [other, is_first] = waiting.emplace(KindOf(fleet, name), name);
    if (is_first) continue;
    paired.insert(paired.end(), {other->second, name});
    waiting.erase(other);
  }
  return paired;
}

std::vector<std::string> WholeGroups(const std::vector<std::string>& nodes, const v1::Run& run) {
  std::set<int> broken;
  for (const v1::Task& task : run.tasks()) {
    if (std::ranges::count(nodes, task.node()) == 0) broken.insert(task.group());
  }
  std::vector<std::string> whole;
  for (const v1::Task& task : run.tasks()) {
    if (!broken.contains(task.group())) whole.push_back(task.node());
  }
  return whole;
}

std::vector<std::string> PartnerCandidates(const v1::Rollout& rollout, const Node& node,
                                           const Observations& seen) {
  std::vector<std::string> upgraded;
  std::vector<std::string> old;
  for (const Available& other : AvailableNodes(rollout, seen)) {
    if (other.gpus != node.gpus()) continue;
    if (other.driver == node.from_driver()) {
      old.push_back(other.name);
    } else if (HasPassed(*other.part) && !rollout.rolling_back()) {
      upgraded.push_back(other.name);
    }
  }
  upgraded.insert(upgraded.end(), old.begin(), old.end());
  upgraded.resize(std::min(upgraded.size(), kMostCandidates));
  return upgraded;
}

std::vector<int> LikePairRuns(const v1::Rollout& rollout, const Node& node) {
  constexpr size_t kMostRuns = 8;
  std::set<int, std::greater<>> runs;
  for (const Node& other : rollout.nodes()) {
    if (other.gpus() != node.gpus() || other.from_driver() != node.from_driver()) continue;
    if (other.partners_size() == 1) runs.insert(other.pair_baseline_run());
    runs.insert(other.pair_control_run());
  }
  runs.erase(0);
  std::vector<int> newest(runs.begin(), runs.end());
  newest.resize(std::min(newest.size(), kMostRuns));
  return newest;
}

}  // namespace gpugate
