#include "gate/statistics.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <numeric>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "boost/math/distributions/students_t.hpp"
#include "boost/math/interpolators/cardinal_cubic_b_spline.hpp"
#include "common/base/median.h"

namespace gpugate {
namespace {

constexpr size_t kFewestRunsForSpread = 4;
constexpr size_t kFewestPeersForSpread = 5;
// For a spread that is assumed rather than estimated.
constexpr double kAssumedDegreesOfFreedom = 30;

size_t TrimmedFromEachEnd(size_t count) { return count / 5; }

double Mean(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double SumOfSquares(std::span<const double> values) {
  const double mean = Mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

// A fleet has millions of these, and nearly all are this short.
using Values = absl::InlinedVector<double, 16>;

Values Costs(std::span<const Observation> observations) {
  Values costs(observations.size());
  std::ranges::transform(observations, costs.begin(), &Observation::cost);
  return costs;
}

bool IsOneRun(std::span<const Observation> observations) {
  return std::ranges::count(observations, observations.front().run, &Observation::run) ==
         std::ssize(observations);
}

// The trimmed mean, with its error from the winsorised variance (Tukey and McLaughlin).
Estimate EstimateTrimmedMean(Values values) {
  std::ranges::sort(values);
  const size_t trimmed = TrimmedFromEachEnd(values.size());
  const std::span kept = std::span(values).subspan(trimmed, values.size() - (2 * trimmed));
  const double mean = Mean(kept);
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const auto count = static_cast<double>(kept.size());
  return {.value = mean,
          .variance = SumOfSquares(values) / (count * (count - 1)),
          .degrees_of_freedom = count - 1};
}

// Of independent terms, with the degrees of freedom of Welch and Satterthwaite.
Estimate Sum(std::span<const Estimate> terms) {
  Estimate sum;
  double weights = 0;
  for (const Estimate& term : terms) {
    sum.value += term.value;
    sum.variance += term.variance;
    if (term.variance > 0) weights += term.variance * term.variance / term.degrees_of_freedom;
  }
  sum.degrees_of_freedom = sum.variance * sum.variance / weights;
  return sum;
}

Estimate Sum(std::initializer_list<Estimate> terms) { return Sum(std::span(terms)); }

Estimate Scaled(Estimate estimate, double factor) {
  estimate.value *= factor;
  estimate.variance *= factor * factor;
  return estimate;
}

// The variance of one run's cost, or zero with too few runs to tell.
Estimate SpreadBetweenRuns(const std::map<int, std::vector<Observation>>& runs) {
  if (runs.size() < kFewestRunsForSpread) return {};
  std::vector<double> means;
  means.reserve(runs.size());
  for (const auto& [run, observations] : runs) means.push_back(TrimmedMean(observations));
  return DescribeSample(means);
}

double UpperQuantileOfT(double degrees_of_freedom, double risk) {
  // Plain double precision is several times faster, and a fleet has 100,000 comparisons.
  using Precision = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, Precision> t(degrees_of_freedom);
  return quantile(complement(t, risk));
}

// That quantile at kRisk, which every interval that is shown takes. It is smooth in the reciprocal
// of the degrees of freedom, so a spline gives eight digits, and far sooner.
double UsualQuantileOfT(double degrees_of_freedom) {
  constexpr int kSteps = 256;
  constexpr double kStep = 0.5 / kSteps;
  static const auto& spline = *[] {
    std::vector<double> knots(kSteps + 1);
    for (int i = 0; i <= kSteps; ++i)
      knots[i] = UpperQuantileOfT(i == 0 ? INFINITY : 1 / (i * kStep), kRisk);
    return new boost::math::interpolators::cardinal_cubic_b_spline<double>(knots.begin(),
                                                                           knots.end(), 0, kStep);
  }();
  return spline(1 / degrees_of_freedom);
}

}  // namespace

double Estimate::Margin(double risk) const {
  const bool is_usual = risk == kRisk && degrees_of_freedom >= 3;
  return std::sqrt(variance) * (is_usual ? UsualQuantileOfT(degrees_of_freedom)
                                         : UpperQuantileOfT(degrees_of_freedom, risk));
}

bool Estimate::Clears(double bar, double risk) const {
  // Fewer degrees of freedom only widen the interval, and four have a closed form.
  const Estimate wider = {.value = value, .variance = variance, .degrees_of_freedom = 4};
  return value > bar && ((degrees_of_freedom >= 4 && wider.Low(risk) > bar) || Low(risk) > bar);
}

bool Estimate::Reaches(double bar) const {
  constexpr double kWidestMargin = 12.71;  // In standard errors, at one degree of freedom.
  return value > bar || (value + (kWidestMargin * std::sqrt(variance)) > bar && High(kRisk) > bar);
}

double TrimmedMean(const std::vector<double>& values) {
  return values.size() == 1 ? values.front()
                            : EstimateTrimmedMean({values.begin(), values.end()}).value;
}

double TrimmedMean(std::span<const Observation> observations) {
  return observations.size() == 1 ? observations.front().cost
                                  : EstimateTrimmedMean(Costs(observations)).value;
}

std::map<int, std::vector<Observation>> ByRun(std::span<const Observation> observations) {
  std::map<int, std::vector<Observation>> runs;
  for (const Observation& observation : observations) runs[observation.run].push_back(observation);
  return runs;
}

double RobustSpread(std::vector<double> values) {
  constexpr double kNormalScale = 1.4826;
  const double median = Median(values);
  for (double& value : values) value = std::abs(value - median);
  return kNormalScale * Median(values);
}

Estimate DescribeSample(std::span<const double> values) {
  const auto freedom = static_cast<double>(values.size() - 1);
  return {.value = Mean(values),
          .variance = freedom > 0 ? SumOfSquares(values) / freedom : 0,
          .degrees_of_freedom = freedom};
}

Estimate EstimateCost(std::span<const Observation> observations, double least_spread) {
  Estimate cost = EstimateTrimmedMean(Costs(observations));
  const double least = least_spread * least_spread / static_cast<double>(observations.size());
  cost.variance = std::max(cost.variance, least);
  return cost;
}

Estimate EstimateShift(std::span<const Observation> baseline,
                       std::span<const Observation> candidate, double least_spread) {
  return EstimateShift(baseline, EstimateCost(baseline, least_spread), candidate,
                       EstimateCost(candidate, least_spread));
}

Estimate EstimateShift(std::span<const Observation> baseline, const Estimate& baseline_cost,
                       std::span<const Observation> candidate, const Estimate& candidate_cost) {
  const Estimate between_trials = Sum({candidate_cost, Scaled(baseline_cost, -1)});
  if (IsOneRun(baseline) && IsOneRun(candidate)) return between_trials;

  const auto baseline_runs = ByRun(baseline);
  const auto candidate_runs = ByRun(candidate);
  Estimate between_runs = std::ranges::max(
      SpreadBetweenRuns(baseline_runs), SpreadBetweenRuns(candidate_runs), {}, &Estimate::variance);
  between_runs.value = between_trials.value;
  between_runs.variance *= (1 / static_cast<double>(baseline_runs.size())) +
                           (1 / static_cast<double>(candidate_runs.size()));
  // The spread of runs already holds that of their trials, so the two are not added.
  return std::ranges::max(between_trials, between_runs, {}, &Estimate::variance);
}

Estimate EstimateMeanDifference(std::span<const double> differences, double least_spread) {
  constexpr size_t kFewestTrimmed = 8;
  const auto count = static_cast<double>(differences.size());
  Estimate mean = DescribeSample(differences);
  mean.variance /= count;
  if (differences.size() >= kFewestTrimmed)
    mean = EstimateTrimmedMean({differences.begin(), differences.end()});
  mean.variance = std::max(mean.variance, least_spread * least_spread / count);
  return mean;
}

Estimate WithErrorOf(const Estimate& estimate, const Estimate& other) {
  if (other.variance == 0) return estimate;
  return Sum(
      {estimate, {.variance = other.variance, .degrees_of_freedom = other.degrees_of_freedom}});
}

Estimate AverageWithinNode(std::span<const Estimate> gpus) {
  const auto count = static_cast<double>(gpus.size());
  Estimate mean;
  for (const Estimate& gpu : gpus) {
    mean.value += gpu.value / count;
    mean.variance += gpu.variance / count;
    mean.degrees_of_freedom += gpu.degrees_of_freedom / count;
  }
  return mean;
}

bool IsTrimmed(size_t count) { return TrimmedFromEachEnd(count) > 0; }

Estimate AverageAcrossNodes(std::span<const Estimate> nodes) {
  const Estimate within = Scaled(Sum(nodes), 1 / static_cast<double>(nodes.size()));
  if (nodes.size() < kFewestPeersForSpread) return within;
  Values values(nodes.size());
  std::ranges::transform(nodes, values.begin(), &Estimate::value);
  Estimate between = EstimateTrimmedMean(std::move(values));
  between.variance = std::max(between.variance, within.variance);
  return between;
}

Population DescribePopulation(std::span<const Estimate> gpus, double usual_spread) {
  std::vector<double> costs(gpus.size());
  std::ranges::transform(gpus, costs.begin(), &Estimate::value);
  Estimate spread = DescribeSample(costs);
  if (costs.size() < kFewestPeersForSpread && spread.variance < usual_spread * usual_spread) {
    spread = {.variance = usual_spread * usual_spread,
              .degrees_of_freedom = kAssumedDegreesOfFreedom};
  }
  Estimate noise = Scaled(Sum(gpus), 1 / static_cast<double>(gpus.size()));
  spread.value = noise.value = 0;
  return {.mean = TrimmedMean(costs),
          .spread = spread,
          .noise = noise,
          .size = static_cast<int>(costs.size())};
}

Estimate ShiftFrom(const Population& population, const Estimate& cost, int members) {
  const Estimate between_trials = Sum({cost, population.noise});
  Estimate shift =
      Sum({between_trials,
           Scaled(population.spread, std::sqrt((1.0 / members) + (1.0 / population.size)))});
  shift.value -= population.mean;
  // A further doubt must not narrow the interval, as the degrees of freedom that it brings could.
  if (shift.Margin(kRisk) < between_trials.Margin(kRisk))
    shift.degrees_of_freedom = between_trials.degrees_of_freedom;
  return shift;
}

}  // namespace gpugate
