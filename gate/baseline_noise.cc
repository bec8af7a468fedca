#include "gate/baseline_noise.h"

#include <algorithm>
#include <cmath>

#include "common/model/results.h"
#include "common/model/suites.h"
#include "gate/statistics.h"

namespace gpugate {

BaselineNoise FindNoise(const Side& baseline, const Policy& policy) {
  // How many standard errors of the baseline fit in the tolerance. With three, about a third of
  // unchanged stacks are inconclusive, and with five hardly any.
  constexpr double kFewestErrors = 3;
  constexpr double kAmpleErrors = 5;
  BaselineNoise noise;
  for (const auto& [place, results] : baseline.places()) {
    for (const auto& [name, series] : results.series) {
      const auto trials = static_cast<double>(series.observations.size());
      if (trials < kFewestTrials || IsJudgedByDifference(*series.benchmark)) continue;
      const double error = std::sqrt(EstimateCost(series.observations.All(), 0).variance);
      const double limit = std::log1p(ToleranceFor(policy, *series.benchmark, results.model));
      if (kFewestErrors * error <= limit) continue;
      noise.benchmarks.insert(name);
      const double needed = std::ceil(trials * std::pow(kAmpleErrors * error / limit, 2));
      noise.trials_needed =
          std::max(noise.trials_needed, static_cast<int>(std::min<double>(needed, kMostTrials)));
    }
  }
  return noise;
}

}  // namespace gpugate
