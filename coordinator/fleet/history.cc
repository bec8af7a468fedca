#include "coordinator/fleet/history.h"

#include <algorithm>
#include <map>

#include "absl/status/status_macros.h"
#include "common/base/median.h"
#include "common/model/patterns.h"
#include "gate/pairing.h"

namespace gpugate {
namespace {

void Summarise(const Series& series, v1::HistoryPoint& point) {
  point.set_revision(series.benchmark.revision());
  point.set_trials(static_cast<int>(series.observations.size()));
  if (series.observations.empty()) return;
  std::vector<double> values;
  values.reserve(series.observations.size());
  for (const Observation& trial : series.observations)
    values.push_back(ValueOf(trial.cost, series.benchmark));
  point.set_median(Median(values));
  point.set_lowest(std::ranges::min(values));
  point.set_highest(std::ranges::max(values));
}

}  // namespace

absl::StatusOr<std::vector<v1::HistorySeries>> ReadHistory(Store& store, const std::string& node,
                                                           const std::string& benchmark, int runs) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> sets, store.History(node));
  if (std::ssize(sets) > runs) sets.erase(sets.begin(), sets.end() - runs);
  // The unit is part of the key, because one plot cannot mix units.
  std::map<std::tuple<std::string, Place, std::string>, v1::HistorySeries> histories;
  for (const TrialSet& set : sets) {
    Side side;
    std::optional<google::protobuf::Timestamp> start;
    RETURN_IF_ERROR(store.ReadTrials(set, 0, [&](const v1::Trial& trial) {
      side.Add(trial);
      if (!start && trial.has_start_time()) start = trial.start_time();
    }));
    for (const auto& [place, results] : side.places()) {
      for (const auto& [name, series] : results.series) {
        if (!MatchesBenchmark(benchmark, name)) continue;
        v1::HistorySeries& history = histories[{name, place, series.benchmark.unit()}];
        *history.mutable_benchmark() = series.benchmark;
        *history.mutable_subject() = SubjectOf("", results.model, place);
        v1::HistoryPoint& point = *history.add_points();
        point.set_run(set.run);
        if (start) *point.mutable_time() = *start;
        *point.mutable_stack() = *set.stack;
        Summarise(series, point);
      }
    }
  }
  std::vector<v1::HistorySeries> all;
  all.reserve(histories.size());
  for (auto& [key, history] : histories) all.push_back(std::move(history));
  return all;
}

}  // namespace gpugate
