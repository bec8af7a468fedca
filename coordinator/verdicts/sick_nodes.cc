#include "coordinator/verdicts/sick_nodes.h"

#include <algorithm>
#include <tuple>

#include "absl/status/status_macros.h"
#include "common/model/suite_key.h"
#include "gate/run_selection.h"
#include "gate/sickness.h"

namespace gpugate {
namespace {

// That of the same suite, or else the latest that ran on the node alone and as it is set up.
absl::Status ReadAccepted(const std::string& node, int run, Store& store, Side& accepted) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> history, store.History(node));
  const auto own = std::ranges::find(history, run, &TrialSet::run);
  const std::string suite = own == history.end() ? "" : own->suite;
  std::erase_if(history, [](const TrialSet& set) {
    return std::ranges::count(set.baselines, kDefaultBaseline) == 0 ||
           set.stack->name() != kDefaultStack || HasOwnSettings(set.suite) ||
           set.suite.find(", by ") != std::string::npos;
  });
  if (history.empty()) return absl::OkStatus();
  const TrialSet& best = *std::ranges::max_element(
      history, {}, [&](const TrialSet& set) { return std::tuple(set.suite == suite, set.run); });
  return store.AddToSide(best, 0, accepted);
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> FindSickNodes(
    const std::vector<std::string>& nodes, int run, int peer_run, const v1::Policy& policy,
    Store& store) {
  Side accepted;
  for (const std::string& node : nodes) RETURN_IF_ERROR(ReadAccepted(node, run, store, accepted));
  Side now;
  for (const int id : {run, peer_run}) {
    if (accepted.nodes().empty()) break;
    RETURN_IF_ERROR(store.ReadRun(id, [&](const v1::Trial& trial) { now.Add(trial); }));
  }
  std::map<std::string, std::string> sick = FindSickGpus(accepted, now, {.rules = policy});
  for (auto& [node, reason] : sick) reason.insert(0, "it was sick before the upgrade: ");
  return sick;
}

}  // namespace gpugate
