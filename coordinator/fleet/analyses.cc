#include "coordinator/fleet/analyses.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "coordinator/fleet/history.h"
#include "gate/changes.h"
#include "gate/outliers.h"

namespace gpugate {
namespace {

// Its pairs change from round to round, and its own report names the slow ones.
bool IsOfLinks(const TrialSet& set) { return set.suite.starts_with(kLinksSuite); }

// Drops the results of GPUs that have been replaced since.
void KeepGpusOf(const v1::RunSummary& latest, v1::RunSummary& older) {
  const auto is_gone = [&](const v1::RunSummary::Result& result) {
    const v1::RunSummary::Place& place = older.places(result.place());
    return place.partners().empty() &&
           std::ranges::any_of(place.gpus(), [&](const std::string& uuid) {
             return std::ranges::count(latest.gpus(), uuid, &v1::Gpu::uuid) == 0;
           });
  };
  auto& results = *older.mutable_results();
  results.erase(std::ranges::remove_if(results, is_gone).begin(), results.end());
}

// Whether a run has a benchmark or a place that `seen` lacked.
bool AddsAnything(const v1::RunSummary& summary, std::set<std::string>& seen) {
  const size_t before = seen.size();
  for (const v1::Benchmark& benchmark : summary.benchmarks()) seen.insert(benchmark.name());
  for (const auto& place : summary.places()) seen.insert(absl::StrJoin(place.gpus(), "+"));
  return seen.size() > before;
}

absl::StatusOr<std::set<std::string>> SelectNames(const Registry& registry,
                                                  const std::string& selector) {
  ASSIGN_OR_RETURN(const std::vector<v1::Node> nodes, registry.Select(selector));
  std::set<std::string> names;
  for (const v1::Node& node : nodes) names.insert(node.name());
  if (!names.empty() || selector.empty()) return names;
  return absl::NotFoundError(
      absl::StrCat("no node matches \"", selector, "\"; gpugate nodes lists them"));
}

}  // namespace

absl::Status LoadLatestRuns(Store& store, const std::string& node,
                            std::vector<SummarisedRun>& runs) {
  // What has not been measured in so many runs is no longer being watched.
  constexpr size_t kRecentRuns = 32;
  ASSIGN_OR_RETURN(std::vector<TrialSet> sets, SetsInOrderOfTime(store, node));
  std::erase_if(sets,
                [](const TrialSet& set) { return IsOfLinks(set) || HasOwnSettings(set.suite); });
  std::map<std::string, int> current_stacks;      // By name.
  std::set<std::pair<std::string, int>> covered;  // Suites and stacks.
  std::set<std::string> imported;
  std::optional<size_t> latest_live;
  for (TrialSet& set : sets | std::views::reverse | std::views::take(kRecentRuns)) {
    const bool is_import = set.suite == kImportedSuite;
    const auto current =
        current_stacks.try_emplace(is_import ? "" : set.stack->name(), set.stack_id);
    if (current.first->second != set.stack_id || covered.contains({set.suite, set.stack_id}))
      continue;
    ASSIGN_OR_RETURN(v1::RunSummary summary, store.GetSummary(set));
    // A folder may hold a file for each GPU or benchmark, and each is a run.
    if (is_import ? !AddsAnything(summary, imported) : set.finished)
      covered.insert({set.suite, set.stack_id});
    if (!is_import) {
      if (latest_live) KeepGpusOf(runs[*latest_live].summary, summary);
      latest_live = latest_live.value_or(runs.size());
    }
    runs.push_back({.set = std::move(set), .summary = std::move(summary)});
  }
  return absl::OkStatus();
}

absl::Status LoadRun(Store& store, const std::string& node, int run,
                     std::vector<SummarisedRun>& runs) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> sets, store.History(node, /*with_rechecks=*/true));
  for (TrialSet& set : sets | std::views::reverse) {
    if (set.run != run || IsOfLinks(set)) continue;
    ASSIGN_OR_RETURN(v1::RunSummary summary, store.GetSummary(set));
    runs.push_back({.set = std::move(set), .summary = std::move(summary)});
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FindOutliersResponse> FindStoredOutliers(const v1::FindOutliersRequest& request,
                                                            Store& store,
                                                            const Registry& registry) {
  ASSIGN_OR_RETURN(const std::set<std::string> nodes, SelectNames(registry, request.nodes()));
  std::vector<SummarisedRun> runs;
  if (request.run() == 0) {
    for (const v1::Node& node : registry.List())
      RETURN_IF_ERROR(LoadLatestRuns(store, node.name(), runs));
    ASSIGN_OR_RETURN(const std::optional<v1::Run> links, store.LatestLinksRun());
    return FindOutliersIn(runs, nodes, links.value_or(v1::Run()));
  }
  ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(request.run()));
  std::set<std::string> chosen;
  for (const v1::Task& task : run.tasks()) {
    RETURN_IF_ERROR(LoadRun(store, task.node(), run.id(), runs));
    if (nodes.contains(task.node())) chosen.insert(task.node());
  }
  return FindOutliersIn(runs, chosen, run);
}

absl::StatusOr<v1::FindChangesResponse> FindStoredChanges(const v1::FindChangesRequest& request,
                                                          Store& store, const Registry& registry) {
  // Of each suite. Those from before the period show what was normal, and slow creep.
  constexpr int kEarlierRuns = 30;
  const Period period = PeriodOf(request);
  ASSIGN_OR_RETURN(const std::set<std::string> nodes, SelectNames(registry, request.nodes()));
  ChangeFinder finder(period);
  for (const std::string& node : nodes) {
    ASSIGN_OR_RETURN(std::vector<TrialSet> sets, SetsInOrderOfTime(store, node));
    std::map<std::string, int> earlier_left;  // For each suite that ran in the period.
    std::vector<SummarisedRun> runs;
    for (TrialSet& set : sets | std::views::reverse) {
      if (set.time >= period.until || IsOfLinks(set)) continue;
      if (set.time >= period.since) {
        earlier_left[set.suite] = kEarlierRuns;
      } else if (earlier_left[set.suite]-- <= 0) {
        continue;
      }
      ASSIGN_OR_RETURN(v1::RunSummary summary, store.GetSummary(set));
      runs.push_back({.set = std::move(set), .summary = std::move(summary)});
    }
    std::ranges::reverse(runs);
    ASSIGN_OR_RETURN(const std::vector<v1::StackRecord> records, store.StackHistory(node));
    finder.AddNode(node, runs, records);
  }
  return std::move(finder).Finish();
}

}  // namespace gpugate
