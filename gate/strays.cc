#include "gate/strays.h"

#include <algorithm>
#include <cmath>

#include "gate/judge.h"

namespace gpugate {
namespace {

// Above the step of a GPU's clock after heavy work.
constexpr double kSmallestStray = 0.09;
constexpr double kMostRateByChance = 0.1;

}  // namespace

StrayCount& StrayCount::operator+=(const StrayCount& other) {
  strays += other.strays;
  trials += other.trials;
  return *this;
}

double StrayThreshold(const Estimate& usual, size_t trials, double limit) {
  const double spread = std::sqrt(usual.variance * static_cast<double>(trials));
  return usual.value + std::max({kSmallestStray, 3 * limit, 6 * spread});
}

StrayCount CountStrays(std::span<const Observation> observations, double threshold) {
  const auto strays = std::ranges::count_if(
      observations, [=](const Observation& trial) { return trial.cost > threshold; });
  return {.strays = static_cast<int>(strays), .trials = static_cast<int>(observations.size())};
}

void StrayRecord::Add(const StrayCount& look) {
  total += look;
  ++looks;
  in_last_look = look.strays > 0;
}

StrayRule::StrayRule(const StrayCount& baseline, const StrayCount& candidate, size_t gpus) {
  constexpr double kMostLeftByChance = 0.002;
  const double in_one_look = std::min(1.0, kRecheckTrials * baseline.rate());
  was_steady_ =
      static_cast<double>(gpus) * std::pow(in_one_look, 1 + kMostRechecks) < kMostLeftByChance;
  has_risen_ = candidate.strays > 1 && candidate.rate() > 3 * baseline.rate();
}

bool StrayRule::IsIntermittent(const StrayRecord& gpu) const {
  if (gpu.total.strays == 0 || !(was_steady_ || has_risen_)) return false;
  const bool frequent = gpu.total.strays > 1 && gpu.total.rate() > kMostRateByChance;
  if (gpu.looks == 1) return frequent || has_risen_;
  return frequent || (gpu.total.strays > 1 && gpu.in_last_look);
}

bool StrayRule::NeedsAnotherLook(const StrayRecord& gpu) const {
  return was_steady_ && gpu.looks == 1 && gpu.total.strays > 0;
}

}  // namespace gpugate
