#include "coordinator/verdicts/dismissal.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

constexpr size_t kLongestReason = 1000;

// The runs before `run`, on its driver and stack, that something is held against.
std::set<int> EarlierFaultyRuns(int run, const std::vector<TrialSet>& history) {
  std::set<int> runs;
  for (const TrialSet& own : std::ranges::equal_range(history, run, {}, &TrialSet::run)) {
    for (const TrialSet& set : history) {
      const std::string driver = VersionIn(*set.stack, "driver");
      const bool on_stack = set.stack->name() == own.stack->name() &&
                            (driver == VersionIn(*own.stack, "driver") || set.fewest_gpus == 0);
      const bool faulty =
          set.has_failures || set.failed_verdict != 0 || set.fewest_gpus < own.fewest_gpus;
      if (set.run < run && on_stack && faulty && set.dismissal.empty() && !set.was_accepted)
        runs.insert(set.run);
    }
  }
  return runs;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> NodesOfRun(const v1::Run& run, const std::string& selector,
                                                    const Registry& registry) {
  ASSIGN_OR_RETURN(const std::vector<v1::Node> chosen, registry.Select(selector));
  std::vector<std::string> nodes;
  for (const v1::Task& task : run.tasks()) {
    if (selector.empty() || std::ranges::binary_search(chosen, task.node(), {}, &v1::Node::name))
      nodes.push_back(task.node());
  }
  if (!nodes.empty()) return nodes;
  return absl::InvalidArgumentError(
      absl::StrCat("no node of run ", run.id(), " matches \"", selector, "\""));
}

absl::StatusOr<v1::DismissFaultsResponse> DismissRuns(const v1::DismissFaultsRequest& request,
                                                      Store& store, const Registry& registry,
                                                      const Actor& actor) {
  const std::string reason = Printable(absl::StripAsciiWhitespace(request.reason()));
  if (request.run() <= 0 || reason.empty())
    return absl::InvalidArgumentError("name the run to dismiss, and give a reason");
  RETURN_IF_ERROR(CheckLimit(reason.size(), kLongestReason, "bytes in a reason"));
  ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(request.run()));
  ASSIGN_OR_RETURN(const std::vector<std::string> nodes,
                   NodesOfRun(run, request.nodes(), registry));

  std::map<int, std::vector<std::string>> nodes_by_run;
  v1::DismissFaultsResponse response;
  for (const v1::Task& task : run.tasks()) {
    if (!std::ranges::binary_search(nodes, task.node())) continue;
    std::set<int> runs = {run.id()};
    if (request.earlier()) {
      ASSIGN_OR_RETURN(const auto history, store.History(task.node(), /*with_rechecks=*/true));
      runs = EarlierFaultyRuns(run.id(), history);
    } else if (task.state() < v1::RUN_STATE_DONE) {
      return absl::FailedPreconditionError(absl::StrCat(
          "run ", run.id(), " is still going on ", task.node(), "; wait for it, or cancel it"));
    }
    for (const int id : runs) nodes_by_run[id].push_back(task.node());
    if (!runs.empty()) response.add_nodes(task.node());
  }
  for (const auto& [id, its_nodes] : nodes_by_run) response.add_runs(id);
  RETURN_IF_ERROR(store.DismissFaults(nodes_by_run, reason, actor));
  return response;
}

}  // namespace gpugate
