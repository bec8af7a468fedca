#include "gate/peer_norm.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/base/median.h"
#include "gate/run_summary.h"
#include "gate/statistics.h"

namespace gpugate {
namespace {

// Healthy GPUs differ by 1%, and one at its lower clock level is 4% slower.
double LeastOutlierSlowdown(const v1::Benchmark& benchmark) {
  constexpr double kLeast = 0.05;
  if (benchmark.bound() == v1::BOUND_HOST) return LeastHostSlowdown(benchmark);
  // The default tolerance of a time is wide, since it serves noisy programs too.
  return std::max(kLeast, benchmark.tolerance() / (benchmark.better() == v1::BETTER_LOWER ? 2 : 1));
}

}  // namespace

PeerNorm PeerNorm::Of(std::vector<double> costs, const v1::Benchmark& benchmark, double risk) {
  // The robust spread of a normal distribution, over that of one of its halves.
  constexpr double kWholeOverHalf = 1.69;
  constexpr double kSpreadsKept = 3.5;
  // A few peers say little about their spread, so the usual one counts as this many more.
  constexpr double kWeightOfUsualSpread = 10;
  const double least = std::log1p(LeastOutlierSlowdown(benchmark));
  const double usual_spread = least / 5;

  // Slow peers would widen the spread, and so hide each other. The faster half is free of them.
  std::ranges::sort(costs);
  const std::vector<double> faster(costs.begin(), costs.begin() + ((std::ssize(costs) + 1) / 2));
  const double rough_median = costs[(costs.size() - 1) / 2];
  const double reach = kSpreadsKept * std::max(kWholeOverHalf * RobustSpread(faster), usual_spread);
  std::erase_if(costs, [&](double cost) { return std::abs(cost - rough_median) > reach; });

  const Estimate sample = DescribeSample(costs);
  const double freedom = sample.degrees_of_freedom + kWeightOfUsualSpread;
  const double variance = ((sample.variance * sample.degrees_of_freedom) +
                           (usual_spread * usual_spread * kWeightOfUsualSpread)) /
                          freedom;
  const double error_of_median = std::numbers::pi / 2 / static_cast<double>(costs.size());
  const Estimate healthy = {.variance = variance * (1 + error_of_median),
                            .degrees_of_freedom = freedom};
  return {
      .median = Median(costs), .least = least, .threshold = std::max(least, healthy.High(risk))};
}

}  // namespace gpugate
