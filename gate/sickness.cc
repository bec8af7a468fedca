#include "gate/sickness.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/phrases.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

// Days, reboots and perhaps drivers lie between the two, and healthy GPUs of one model differ by
// 3%.
constexpr double kLeastSickness = 0.1;

bool CanBeCompared(const Series* series) {
  return series != nullptr && series->observations.size() >= kFewestTrials;
}

// The median of `sorted_costs` without one that equals `own`; the faster of the middle two, so that
// two sick GPUs among four do not vouch for each other. Nothing if it is alone.
std::optional<double> CostOfPeers(const std::vector<double>& sorted_costs, double own) {
  if (sorted_costs.size() < 2) return std::nullopt;
  const size_t middle = (sorted_costs.size() - 2) / 2;
  return sorted_costs[middle] < own ? sorted_costs[middle] : sorted_costs[middle + 1];
}

}  // namespace

std::map<std::string, std::string> FindSickGpus(const Side& accepted, const Side& now,
                                                const Policy& policy) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<double>>
      costs;  // By model and benchmark.
  for (const auto& [place, results] : now.places()) {
    for (const auto& [name, series] : results.series) {
      if (CanBeCompared(&series))
        costs[{results.model, name}].push_back(TrimmedMean(series.observations.All()));
    }
  }
  for (auto& [key, alike] : costs) std::ranges::sort(alike);

  std::map<std::string, double> worst;
  std::map<std::string, std::string> sick;
  for (const auto& [place, results] : now.places()) {
    for (const auto& [name, series] : results.series) {
      const Series* before = accepted.Find(place, name);
      if (series.benchmark->bound() == v1::BOUND_HOST || IsJudgedByDifference(*series.benchmark) ||
          !CanBeCompared(&series) || !CanBeCompared(before) ||
          !SameRevision(*before->benchmark, *series.benchmark)) {
        continue;
      }
      const double limit = std::log1p(
          std::max(kLeastSickness, 2 * ToleranceFor(policy, *before->benchmark, results.model)));
      const Estimate shift =
          EstimateShift(before->observations.All(), series.observations.All(), kLeastGpuSpread);
      if (shift.value <= std::max(limit, worst[place.node]) || shift.Low(kRisk) <= limit) continue;
      const double own = TrimmedMean(series.observations.All());
      const std::optional<double> peers = CostOfPeers(costs[{results.model, name}], own);
      if (peers && own - *peers <= limit) continue;
      worst[place.node] = shift.value;
      sick[place.node] = absl::StrCat(
          name, " had a slowdown of ", FormatChange(std::expm1(shift.value)),
          " against its accepted baseline",
          peers
              ? absl::StrCat(", and ", FormatChange(std::expm1(own - *peers)), " against its peers")
              : "");
    }
  }
  return sick;
}

}  // namespace gpugate
