#include "coordinator/verdicts/scope.h"

#include <algorithm>
#include <ranges>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/suites.h"
#include "coordinator/runs/groups.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

// Whether `selector` matched the node when the latest of `trials` were made. A node that has lost
// its GPUs has lost its model, its driver and the labels that describe them.
absl::StatusOr<bool> MatchedThen(const NodeSelector& selector, v1::Node node,
                                 const TrialSelector& trials, const std::vector<TrialSet>& history,
                                 Store& store) {
  const auto newest_first = history | std::views::reverse;
  const auto set = std::ranges::find_if(newest_first,
                                        [&](const TrialSet& each) { return trials.Matches(each); });
  if (set == newest_first.end()) return false;
  ASSIGN_OR_RETURN(const std::optional<v1::Node> former, store.FormerLabels(node.name(), set->run));
  if (former) *node.mutable_labels() = former->labels();
  v1::Inventory& inventory = *node.mutable_inventory();
  if (set->stack->name() == kDefaultStack) *inventory.mutable_default_stack() = *set->stack;
  if (selector.Uses("model")) {
    RETURN_IF_ERROR(store.ReadSummaries(*set, 1, [&](const TrialSummary& summary) {
      *inventory.mutable_gpus() = summary.trial.gpus();
      return absl::OkStatus();
    }));
  }
  return selector.Matches(node);
}

// The nodes that `text` matches now, or matched on either side.
absl::StatusOr<std::vector<v1::Node>> EverMatched(const std::string& text,
                                                  const Selectors& selectors, Store& store,
                                                  const Registry& registry) {
  ASSIGN_OR_RETURN(const NodeSelector selector, NodeSelector::Parse(text));
  std::vector<v1::Node> named;
  if (selector.OnlyWholeNames()) {
    for (const std::string& name : selector.whole_names()) {
      if (std::optional<v1::Node> node = registry.Find(name)) named.push_back(*std::move(node));
    }
  } else {
    registry.ForEach([&](const Registry::Member& member) {
      if (selector.Names(member.node)) named.push_back(member.node);
    });
  }
  std::vector<v1::Node> nodes;
  for (v1::Node& node : named) {
    bool matched = selector.Matches(node);
    if (!matched) {
      ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store.History(node.name()));
      for (const TrialSelector* side : {&selectors.baseline, &selectors.candidate}) {
        ASSIGN_OR_RETURN(const bool then, MatchedThen(selector, node, *side, history, store));
        matched |= then;
      }
    }
    if (matched) nodes.push_back(std::move(node));
  }
  return nodes;
}

// The run's own nodes, and those that its selector would have chosen had they been online and
// whole.
absl::Status AddNodesOfRun(const v1::Run& run, const Selectors& selectors, Store& store,
                           const Registry& registry, GateScope& scope) {
  const v1::RunSpec& spec = run.spec();
  for (const v1::Task& task : run.tasks()) {
    if (std::optional<v1::Node> node = registry.Find(task.node())) {
      scope.nodes.push_back(*std::move(node));
      scope.asked_for.insert(task.node());
    }
  }
  if (const std::optional<int> id = selectors.baseline.OnlyRun();
      id && spec.suite() == kImportedSuite) {
    ASSIGN_OR_RETURN(const v1::Run baseline, store.GetRun(*id));
    scope.other_machines = std::ranges::none_of(baseline.tasks(), [&](const v1::Task& task) {
      return scope.asked_for.contains(task.node());
    });
    if (scope.other_machines) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(std::vector<v1::Node> others,
                   EverMatched(spec.nodes(), selectors, store, registry));
  for (v1::Node& node : others) {
    const bool has_no_rank = SpansNodes(spec) && node.inventory().gpus().empty();
    if (!scope.asked_for.contains(node.name()) && !has_no_rank)
      scope.nodes.push_back(std::move(node));
  }
  std::ranges::sort(scope.nodes, {}, &v1::Node::name);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Selectors> Selectors::Parse(const v1::GateRequest& request) {
  Selectors selectors;
  ASSIGN_OR_RETURN(
      selectors.baseline,
      TrialSelector::Parse(request.baseline().empty() ? absl::StrCat("baseline=", kDefaultBaseline)
                                                      : request.baseline()));
  ASSIGN_OR_RETURN(selectors.candidate, TrialSelector::Parse(request.candidate()));
  return selectors;
}

bool Selectors::IsAboutThePresent() const {
  return candidate.NamesVersion() || !(candidate.Uses("run") || candidate.Uses("baseline"));
}

absl::StatusOr<GateScope> FindScope(const v1::GateRequest& request, const Selectors& selectors,
                                    Store& store, const Registry& registry) {
  GateScope scope;
  if (const std::optional<int> id = selectors.baseline.OnlyRun()) {
    RETURN_IF_ERROR(store.GetRun(*id).status());
  }
  if (const std::optional<int> id = selectors.candidate.OnlyRun(); id && request.nodes().empty()) {
    ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(*id));
    RETURN_IF_ERROR(AddNodesOfRun(run, selectors, store, registry, scope));
    return scope;
  }
  ASSIGN_OR_RETURN(scope.nodes, EverMatched(request.nodes(), selectors, store, registry));
  if (request.nodes().empty()) return scope;
  // This refuses a name that no node has.
  RETURN_IF_ERROR(registry.Select(request.nodes(), "", /*most=*/0).status());
  if (scope.nodes.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("no node matches \"", request.nodes(), "\"; gpugate nodes lists them"));
  }
  for (const v1::Node& node : scope.nodes) scope.asked_for.insert(node.name());
  return scope;
}

}  // namespace gpugate
