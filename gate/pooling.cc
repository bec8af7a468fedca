#include "gate/pooling.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace gpugate {
namespace {

using Runs = std::map<int, std::vector<Observation>>;

// Zero with too few runs to tell.
double UsualDifference(const Runs& runs) {
  constexpr size_t kFewestRuns = 4;
  if (runs.size() < kFewestRuns) return 0;
  std::vector<double> costs;
  costs.reserve(runs.size());
  for (const auto& [run, observations] : runs) costs.push_back(TrimmedMean(observations));
  return 4 * RobustSpread(costs);
}

}  // namespace

PooledRuns PoolRuns(SeriesObservations::List candidate, std::span<const Observation> baseline,
                    double limit) {
  PooledRuns pooled = {.agreed = std::move(candidate)};
  if (pooled.agreed.front().run == pooled.agreed.back().run) return pooled;
  Runs runs = ByRun(pooled.agreed);
  const double allowed =
      std::max({limit / 2, UsualDifference(runs), UsualDifference(ByRun(baseline))});
  std::erase_if(runs, [](const auto& run) { return run.second.size() < kFewestTrials; });
  if (runs.empty()) return pooled;
  const double latest = TrimmedMean(runs.rbegin()->second);
  for (auto& [run, observations] : runs) {
    if (std::abs(TrimmedMean(observations) - latest) > allowed)
      pooled.others[run] = std::move(observations);
  }
  const auto [first, last] = std::ranges::remove_if(
      pooled.agreed, [&](const Observation& trial) { return pooled.others.contains(trial.run); });
  pooled.agreed.erase(first, last);
  return pooled;
}

}  // namespace gpugate
