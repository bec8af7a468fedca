#include "gate/boot_spread.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/base/median.h"

namespace gpugate {
namespace {

constexpr size_t kFewestGpus = 8;

// Leaves out the GPUs that stand apart.
Estimate SpreadOfTheBulk(std::vector<double> shifts, double centre) {
  const double far = 4 * RobustSpread(shifts);
  std::erase_if(shifts, [&](double shift) { return std::abs(shift - centre) > far; });
  return DescribeSample(shifts);
}

// The variance that the fastest quarter implies. It stays small when a fault has slowed many.
double VarianceFromTheFastest(std::span<const double> sorted) {
  constexpr double kShareInLowestQuarter = 0.24;  // Of a normal distribution's variance.
  return DescribeSample(sorted.first(std::max<size_t>(sorted.size() / 4, 3))).variance /
         kShareInLowestQuarter;
}

// Some GPUs settle at either of two levels, which no normal distribution describes.
double MirrorImage(std::span<const double> sorted, double centre, double limit) {
  constexpr int kFewestFaster = 3;
  const auto count = [&](const auto& holds) {
    return static_cast<double>(std::ranges::count_if(sorted, holds));
  };
  const double faster = count([&](double shift) { return shift < centre - limit; });
  const double slower = count([&](double shift) { return shift > centre + limit; });
  if (faster < kFewestFaster || slower > faster + (3 * std::sqrt(faster + slower))) return 0;
  // GPUs that were repaired got faster too, so no mirror image excuses more than this.
  return centre + std::min(1.25 * (centre - sorted[kFewestFaster - 1]), 2 * limit);
}

}  // namespace

BootSpread::BootSpread(std::span<const Estimate> shifts, double limit) {
  if (shifts.size() < kFewestGpus) return;
  std::vector<double> values(shifts.size());
  std::vector<double> noises(shifts.size());
  std::ranges::transform(shifts, values.begin(), &Estimate::value);
  std::ranges::transform(shifts, noises.begin(), &Estimate::variance);
  std::ranges::sort(values);
  const double centre = Median(values);
  if (centre > limit) return;
  spread_ = SpreadOfTheBulk(values, centre);
  spread_.value = centre;
  // The second estimate is rough, so it only bounds the first, at three times its deviation.
  spread_.variance = std::min(spread_.variance, 9 * VarianceFromTheFastest(values));
  spread_.variance = std::max(0.0, spread_.variance - Median(noises));
  mirror_image_ = MirrorImage(values, centre, limit);
}

double BootSpread::Reach(double risk) const {
  return std::max(mirror_image_, spread_.variance > 0 ? spread_.High(risk) : 0);
}

}  // namespace gpugate
