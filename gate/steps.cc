#include "gate/steps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/base/median.h"
#include "gate/statistics.h"

namespace gpugate {
namespace {

// A fleet has millions of chances for a false step.
constexpr double kSpreadsOfAStep = 5;
// Only the runs beside a step are compared, so that slow creep does not add to it.
constexpr int kRunsBesideAStep = 5;
// The error of a median against that of a mean.
constexpr double kErrorOfAMedian = 1.25;

double MedianOfThree(double a, double b, double c) {
  return std::clamp(b, std::min(a, c), std::max(a, c));
}

// Without single runs that stand out.
std::vector<double> Smoothed(std::span<const double> costs) {
  std::vector<double> smooth(costs.begin(), costs.end());
  for (size_t i = 1; i + 1 < costs.size(); ++i)
    smooth[i] = MedianOfThree(costs[i - 1], costs[i], costs[i + 1]);
  return smooth;
}

// Cuts a series at every jump, and then takes out the cuts that are not borne out, weakest first.
class Segmentation {
 public:
  Segmentation(std::span<const double> costs, const std::vector<bool>& changed,
               const SeriesNoise& noise)
      : costs_(costs), changed_(changed), noise_(noise) {
    const std::vector<double> smooth = Smoothed(costs);
    for (int i = 1; i < std::ssize(costs); ++i) {
      const std::span<const double> values = changed[i] ? costs : smooth;
      if (std::abs(values[i] - values[i - 1]) >= noise.least / 3)
        cuts_.push_back({.step = {.first = i}});
    }
    for (int cut = 0; cut < std::ssize(cuts_); ++cut) Assess(cut);
  }

  std::vector<Step> Steps() && {
    while (!cuts_.empty()) {
      auto weakest = std::ranges::min_element(cuts_, {}, &Cut::strength);
      if (weakest->strength >= 1) {
        weakest = std::ranges::min_element(
            cuts_, {}, [](const Cut& cut) { return std::pair(cut.lasts, cut.strength); });
        if (weakest->lasts) break;
      }
      const int next = static_cast<int>(cuts_.erase(weakest) - cuts_.begin());
      if (next > 0) Assess(next - 1);
      if (next < std::ssize(cuts_)) Assess(next);
    }
    std::vector<Step> steps(cuts_.size());
    std::ranges::transform(cuts_, steps.begin(), &Cut::step);
    return steps;
  }

 private:
  struct Cut {
    Step step;
    double strength = 0;  // From 1, it is both large and clear enough.
    bool lasts = false;   // The levels on both sides of it are more than blips.
  };

  void Assess(int index) {
    Cut& cut = cuts_[index];
    const int first = cut.step.first;
    const int size = static_cast<int>(costs_.size());
    const int earlier = first - (index == 0 ? 0 : cuts_[index - 1].step.first);
    const int later = (index + 1 == std::ssize(cuts_) ? size : cuts_[index + 1].step.first) - first;
    const int before = std::min(earlier, kRunsBesideAStep);
    const int after = std::min(later, kRunsBesideAStep);
    cut.step.before = Median(costs_.subspan(first - before, before));
    cut.step.after = Median(costs_.subspan(first, after));
    const double shift = std::abs(cut.step.after - cut.step.before);
    const double error =
        kErrorOfAMedian * noise_.spread * std::sqrt((1.0 / before) + (1.0 / after));
    cut.strength = std::min(shift / noise_.least, shift / (kSpreadsOfAStep * error));

    const bool has_blips = noise_.shortest_level > 2;
    const bool is_glaring = shift >= noise_.glaring;
    int needed = has_blips && !is_glaring ? noise_.shortest_level : 2;
    if (changed_[first] && needed == 2) needed = 1;
    cut.lasts = earlier >= needed && (later >= needed || (is_glaring && first + 1 == size));
  }

  std::span<const double> costs_;
  const std::vector<bool>& changed_;
  const SeriesNoise& noise_;
  std::vector<Cut> cuts_;
};

// How far each run is from the series' level, with the steps taken out.
std::vector<double> WithoutSteps(std::span<const double> costs, std::span<const Step> steps) {
  std::vector<double> rest(costs.begin(), costs.end());
  for (const Step& step : steps) {
    for (double& cost : std::span(rest).subspan(step.first)) cost -= step.after - step.before;
  }
  return rest;
}

// For each run, by the median over pairs of runs that are half of the series apart.
double SlopeOf(std::span<const double> costs) {
  const size_t half = (costs.size() + 1) / 2;
  std::vector<double> rises;
  for (size_t i = half; i < costs.size(); ++i) rises.push_back(costs[i] - costs[i - half]);
  return Median(rises) / static_cast<double>(half);
}

double DistanceFromLine(std::vector<double> costs, double slope) {
  for (size_t i = 0; i < costs.size(); ++i) costs[i] -= slope * static_cast<double>(i);
  const double level = Median(costs);
  double distance = 0;
  for (const double cost : costs) distance += std::abs(cost - level);
  return distance;
}

}  // namespace

double SpreadBetweenRuns(std::span<const double> costs) {
  std::vector<double> differences;
  differences.reserve(costs.size());
  for (size_t i = 1; i < costs.size(); ++i) differences.push_back(costs[i] - costs[i - 1]);
  return RobustSpread(std::move(differences)) / std::numbers::sqrt2;
}

std::vector<double> BlipsIn(std::span<const double> costs, const std::vector<bool>& changed,
                            double least) {
  std::vector<double> sizes;
  for (size_t i = 1; i + 1 < costs.size(); ++i) {
    const double size = std::abs(costs[i] - MedianOfThree(costs[i - 1], costs[i], costs[i + 1]));
    if (size >= least && !(changed[i] && changed[i + 1])) sizes.push_back(size);
  }
  return sizes;
}

std::vector<Step> FindSteps(std::span<const double> costs, const std::vector<bool>& changed,
                            const SeriesNoise& noise) {
  const auto [lowest, highest] = std::ranges::minmax(costs);
  if (highest - lowest < noise.least) return {};
  std::vector<Step> steps = Segmentation(costs, changed, noise).Steps();
  // Noise on a steep slope looks like stairs.
  if (!steps.empty() && DistanceFromLine({costs.begin(), costs.end()}, SlopeOf(costs)) <
                            DistanceFromLine(WithoutSteps(costs, steps), 0)) {
    std::erase_if(steps, [&](const Step& step) {
      return std::abs(costs[step.first] - costs[step.first - 1] - SlopeOf(costs)) < noise.least;
    });
  }
  return steps;
}

std::optional<Step> FindCreep(std::span<const double> costs, std::span<const Step> steps,
                              const SeriesNoise& noise) {
  constexpr size_t kFewestRuns = 9;
  const auto [lowest, highest] = std::ranges::minmax(costs);
  if (costs.size() < kFewestRuns || highest - lowest < noise.least) return std::nullopt;
  const std::vector<double> rest = WithoutSteps(costs, steps);
  const auto runs = static_cast<double>(rest.size());
  const double drift = SlopeOf(rest) * (runs - 1);
  const double error = kErrorOfAMedian * noise.spread * 4 / std::sqrt(runs);
  if (std::abs(drift) < std::max(noise.least, kSpreadsOfAStep * error)) return std::nullopt;

  // A step that is too small to be named has a slope too, but only one of these two rises.
  const size_t third = rest.size() / 3;
  const std::span all(rest);
  const double early = Median(all.first(third));
  const double middle = Median(all.subspan(third, rest.size() - (2 * third)));
  const double late = Median(all.last(third));
  if (std::min((middle - early) / drift, (late - middle) / drift) < 0.1 ||
      std::abs(late - early) < noise.least * 2 / 3) {
    return std::nullopt;
  }
  const double start = early - (drift / 6);
  return Step{.before = start, .after = start + drift};
}

}  // namespace gpugate
