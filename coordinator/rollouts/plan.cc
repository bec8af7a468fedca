#include "coordinator/rollouts/plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

using Node = v1::RolloutNode;

constexpr size_t kPair = 2;

bool InService(const Node* node) { return node->service() == v1::SERVICE_IN; }

// How many of a model's `total` nodes are done after a wave, if `done` were before it.
size_t Reach(const Share& share, size_t done, size_t total) {
  const auto wanted = static_cast<size_t>(std::ceil(share.Of(total)));
  if (wanted <= done) return done;
  const size_t reach = std::max(wanted, done + kPair);
  // A last node joins this wave rather than be alone in the next, but the first is never widened.
  return reach + (done > 0 ? 1 : 0) >= total ? total : reach;
}

// Where a batch ends inside a model, it leaves neither side with a single node, if it can.
void KeepPartnersTogether(const RolloutNodes& due, RolloutNodes& batch) {
  const auto alike = [gpus = batch.back()->gpus()](const Node* node) {
    return node->gpus() == gpus;
  };
  auto taken = std::ranges::count_if(batch, alike);
  const auto left = std::ranges::count_if(due, alike) - taken;
  if (left == 1 && taken > 2) {
    batch.pop_back();
    --taken;
  }
  if (left > 0 && taken == 1 && batch.size() > 1) batch.pop_back();
}

}  // namespace

absl::StatusOr<Share> Share::Parse(std::string_view text, std::string_view flag) {
  constexpr double kLargestCount = 1e6;
  std::string_view number = absl::StripAsciiWhitespace(text);
  Share share = {.percent = absl::ConsumeSuffix(&number, "%")};
  if (absl::SimpleAtod(number, &share.value) && share.value > 0 &&
      (share.percent ? share.value <= 100
                     : share.value <= kLargestCount && share.value == std::floor(share.value))) {
    return share;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      flag, ": \"", text, "\" is neither a number of nodes, such as 4, nor a share, such as 10%"));
}

absl::StatusOr<std::vector<Share>> ParseWaves(std::string_view text) {
  std::vector<Share> waves;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    ASSIGN_OR_RETURN(const Share share, Share::Parse(word, "--waves"));
    if (!waves.empty() && waves.back().percent == share.percent &&
        waves.back().value >= share.value) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--waves: \"", word, "\" is no more than the wave before it; each is a running total"));
    }
    waves.push_back(share);
  }
  if (!waves.back().percent || waves.back().value < 100) {
    return absl::InvalidArgumentError("--waves must end with 100%; --nodes chooses fewer nodes");
  }
  return waves;
}

int CapOf(const Share& max_unavailable, size_t total) {
  const double cap = std::floor(max_unavailable.Of(total));
  return static_cast<int>(max_unavailable.percent ? std::max<double>(cap, kPair) : cap);
}

void Enrol(const Fleet& chosen, v1::Rollout& rollout) {
  for (const auto& [name, reported] : chosen) {
    Node& node = *rollout.add_nodes();
    node.set_name(name);
    node.set_gpus(FormatGpus(reported.inventory().gpus()));
    node.set_from_driver(DriverOf(chosen, name));
    node.set_service(v1::SERVICE_IN);
    if (reported.inventory().gpus().empty() || node.from_driver().empty()) {
      node.set_reason("it reports no GPU or no driver");
    } else if (IsVersion(node.from_driver(), rollout.spec().driver())) {
      node.set_reason("it has this driver already");
    }
    node.set_state(node.reason().empty() ? v1::ROLLOUT_NODE_STATE_PENDING
                                         : v1::ROLLOUT_NODE_STATE_LEFT_OUT);
  }
}

void PlanWaves(const std::vector<Share>& waves, const Share& max_unavailable, const Fleet& fleet,
               v1::Rollout& rollout) {
  RolloutNodes nodes = NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout);
  rollout.mutable_spec()->set_max_unavailable(CapOf(max_unavailable, nodes.size()));

  std::ranges::stable_partition(nodes,
                                [&](const Node* node) { return fleet.at(node->name()).online(); });
  std::map<std::string, RolloutNodes> models;
  for (const auto& node : nodes) models[node->gpus()].push_back(node);
  std::map<std::string, size_t> done;
  int wave = 1;
  for (const Share& share : waves) {
    bool used = false;
    for (const auto& [gpus, alike] : models) {
      size_t& next = done[gpus];
      for (const size_t reach = Reach(share, next, alike.size()); next < reach; ++next) {
        alike[next]->set_wave(wave);
        used = true;
      }
    }
    if (used) ++wave;
  }
}

RolloutNodes DueNodes(v1::Rollout& rollout) {
  RolloutNodes pending = NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout);
  if (rollout.rolling_back()) return pending;
  // A wave's upgrades come before its bake, and its bake before the next wave.
  const auto turn = [](const Node* node) { return std::pair(node->wave(), node->state()); };
  RolloutNodes due = NodesThatAre(v1::ROLLOUT_NODE_STATE_BAKING, rollout);
  due.insert(due.end(), pending.begin(), pending.end());
  if (due.empty()) return due;
  const auto first = turn(std::ranges::min(due, {}, turn));
  std::erase_if(due, [&](const Node* node) { return turn(node) != first; });
  return due;
}

RolloutNodes ChooseBatch(const v1::Rollout& rollout, RolloutNodes due) {
  // Nodes that are out already go first, since they are the ones that are missed.
  std::ranges::stable_sort(due, {}, [](const Node* node) {
    return std::tuple<bool, int, std::string_view>(InService(node), -node->wave(), node->gpus());
  });
  const auto baseline = [](const Node* node) {
    return std::tuple(node->baseline_run(), node->from_driver(), node->strayed(), node->moved());
  };
  std::erase_if(due, [&, first = baseline(due.front())](const Node* node) {
    return baseline(node) != first;
  });

  auto room = rollout.spec().max_unavailable() -
              std::ranges::count_if(rollout.nodes(), [](const Node& n) { return !InService(&n); });
  RolloutNodes batch;
  for (const auto& node : due) {
    if (!InService(node) || room-- > 0) batch.push_back(node);
  }
  if (!batch.empty()) KeepPartnersTogether(due, batch);
  return batch;
}

}  // namespace gpugate
