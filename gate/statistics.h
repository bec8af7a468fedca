// The gate's arithmetic. A cost is the logarithm of the time that a fixed amount of work takes, so
// that a difference of costs is a ratio of times whatever the unit.

#ifndef GPUGATE_GATE_STATISTICS_H_
#define GPUGATE_GATE_STATISTICS_H_

#include <map>
#include <span>
#include <vector>

namespace gpugate {

// One trial's median.
struct Observation {
  int run = 0;
  int counted_clock_mhz = 0;  // Zero where it was not counted.
  double cost = 0;
};

// A quantity whose error follows Student's t.
struct Estimate {
  double value = 0;
  double variance = 0;
  double degrees_of_freedom = 0;

  // The bounds that the truth passes with probability `risk`, each.
  double Low(double risk) const { return value - Margin(risk); }
  double High(double risk) const { return value + Margin(risk); }
  double Margin(double risk) const;

  // Whether Low(risk) is above `bar`. Much faster where that is not close.
  bool Clears(double bar, double risk) const;

  // Whether High(kRisk) is above `bar`. Much faster where that is not close.
  bool Reaches(double bar) const;
};

// On each side of an interval, which is therefore a 95% one.
inline constexpr double kRisk = 0.025;

// The steadiest that fresh processes have been seen to be.
inline constexpr double kLeastGpuSpread = 0.001;
inline constexpr double kLeastHostSpread = 0.01;

// Fewer trials say nothing about their own spread.
inline constexpr int kFewestTrials = 3;

// Drops the lowest and the highest fifth, so that a stray trial moves nothing.
double TrimmedMean(const std::vector<double>& values);
double TrimmedMean(std::span<const Observation> observations);

std::map<int, std::vector<Observation>> ByRun(std::span<const Observation> observations);

// The standard deviation, from the median distance to the median, so that outliers do not widen it.
double RobustSpread(std::vector<double> values);

// The sample's mean and variance.
Estimate DescribeSample(std::span<const double> values);

// The cost of one side. `least_spread` is the smallest standard deviation of a trial that is
// believed: a coarse timer can make them all equal. Needs kFewestTrials.
Estimate EstimateCost(std::span<const Observation> observations, double least_spread);

// candidate - baseline, by Yuen's method. If either side has four runs, the spread between runs is
// taken to affect both.
Estimate EstimateShift(std::span<const Observation> baseline,
                       std::span<const Observation> candidate, double least_spread);
// The same, where EstimateCost has already given the cost of each.
Estimate EstimateShift(std::span<const Observation> baseline, const Estimate& baseline_cost,
                       std::span<const Observation> candidate, const Estimate& candidate_cost);

// The mean of the differences within pairs. Fewer than eight are not trimmed, since too few degrees
// of freedom would be left.
Estimate EstimateMeanDifference(std::span<const double> differences, double least_spread);

// `estimate`, with the error of an independent one added to its own.
Estimate WithErrorOf(const Estimate& estimate, const Estimate& other);

// The mean over the GPUs of one node. They ran at the same moments, so their errors do not cancel.
Estimate AverageWithinNode(std::span<const Estimate> gpus);

// Whether a trimmed mean of so many values leaves any out.
bool IsTrimmed(size_t count);

// The mean over nodes. From five on, it is trimmed and their disagreement counts.
Estimate AverageAcrossNodes(std::span<const Estimate> nodes);

// How the costs of the GPUs of one model are spread.
struct Population {
  double mean = 0;
  Estimate spread;  // Of one GPU round that mean.
  Estimate noise;   // The error that their own trials leave in the mean.
  int size = 0;
};
// With under five GPUs, the spread is taken to be at least `usual_spread`.
Population DescribePopulation(std::span<const Estimate> gpus, double usual_spread);

// `cost` minus the population's mean, where `cost` is the mean of `members` other GPUs.
Estimate ShiftFrom(const Population& population, const Estimate& cost, int members);

}  // namespace gpugate

#endif  // GPUGATE_GATE_STATISTICS_H_
