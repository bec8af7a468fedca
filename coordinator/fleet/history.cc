#include "coordinator/fleet/history.h"

#include <algorithm>
#include <map>

#include "absl/status/status_macros.h"
#include "common/model/patterns.h"
#include "gate/remarks.h"

namespace gpugate {

absl::StatusOr<std::vector<TrialSet>> SetsInOrderOfTime(Store& store, const std::string& node) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> sets, store.History(node));
  std::ranges::stable_sort(sets, {}, &TrialSet::time);
  return sets;
}

absl::StatusOr<std::vector<v1::HistorySeries>> ReadHistory(Store& store, const std::string& node,
                                                           const std::string& benchmark,
                                                           const Period& period, int runs) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> sets, SetsInOrderOfTime(store, node));
  std::erase_if(sets, [&](const TrialSet& set) { return !period.Contains(set.time); });
  if (std::ssize(sets) > runs) sets.erase(sets.begin(), sets.end() - runs);
  // The unit is part of the key, because one plot cannot mix units.
  std::map<std::tuple<std::string, Place, std::string>, v1::HistorySeries> histories;
  for (const TrialSet& set : sets) {
    ASSIGN_OR_RETURN(const v1::RunSummary summary, store.GetSummary(set));
    for (const v1::RunSummary::Result& result : summary.results()) {
      const v1::Benchmark& measured = summary.benchmarks(result.benchmark());
      if (!MatchesBenchmark(benchmark, measured.name())) continue;
      const v1::RunSummary::Place& where = summary.places(result.place());
      const Place place = {.node = node, .gpus = {where.gpus().begin(), where.gpus().end()}};
      v1::HistorySeries& history = histories[{measured.name(), place, measured.unit()}];
      *history.mutable_benchmark() = measured;
      *history.mutable_subject() = SubjectOf("", where.model(), place);
      v1::HistoryPoint& point = *history.add_points();
      point.set_run(set.run);
      if (summary.has_start_time()) *point.mutable_time() = summary.start_time();
      *point.mutable_stack() = *set.stack;
      point.set_revision(measured.revision());
      point.set_trials(result.trials());
      point.set_median(result.median());
      point.set_lowest(result.lowest());
      point.set_highest(result.highest());
    }
  }
  std::vector<v1::HistorySeries> all;
  all.reserve(histories.size());
  for (auto& [key, history] : histories) all.push_back(std::move(history));
  return all;
}

}  // namespace gpugate
