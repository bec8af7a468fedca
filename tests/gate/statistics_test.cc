#include "gate/statistics.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "boost/math/distributions/students_t.hpp"
#include "gate/series_observations.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::vector<Observation> OneRun(const std::vector<double>& costs, int run = 1) {
  std::vector<Observation> observations;
  observations.reserve(costs.size());
  for (const double cost : costs) observations.push_back({.run = run, .cost = cost});
  return observations;
}

TEST(StatisticsTest, TheUsualMarginIsStudentsAtAnyDegreesOfFreedom) {
  for (int step = 0; step < 300; ++step) {
    const double freedom = std::pow(1.05, step);
    const double exact = quantile(complement(boost::math::students_t(freedom), kRisk));
    EXPECT_NEAR((Estimate{.variance = 4, .degrees_of_freedom = freedom}).Margin(kRisk), 2 * exact,
                1e-8 * exact)
        << freedom;
  }
}

TEST(StatisticsTest, ASeriesKeepsItsCostsToSevenDecimalsHoweverFarApartTheyAre) {
  const std::vector<double> costs = {-34.123456789, -34.2, -33.3, 1e300, -34.1};
  SeriesObservations series;
  for (const Observation& trial : OneRun(costs)) series.Add(trial);
  ASSERT_EQ(series.size(), costs.size());
  for (size_t i = 0; i < costs.size(); ++i) EXPECT_NEAR(series.All()[i].cost, costs[i], 5e-8);
}

// Worked by hand. Winsorised, the sides are 2 2 3 4 4 and 4 4 6 8 8, with sums of squares 4 and 16.
// Three values are kept, so the variances are 4/6 and 16/6, each with two degrees of freedom.
TEST(StatisticsTest, ShiftIsYuens) {
  const Estimate shift = EstimateShift(OneRun({1, 2, 3, 4, 100}), OneRun({8, 6, 4, -50, 9}), 0);
  EXPECT_DOUBLE_EQ(shift.value, 3);
  EXPECT_DOUBLE_EQ(shift.variance, 20.0 / 6);
  EXPECT_DOUBLE_EQ(shift.degrees_of_freedom, 400.0 / 136);
}

TEST(ObservationsTest, GiveBackWhatWasAddedInOrder) {
  const auto fields = [](const Observation& one) {
    return std::tuple(one.run, one.counted_clock_mhz, one.cost);
  };
  // Too many, another run and then the first again, and a clock that no GPU has.
  for (const std::vector<Observation>& added :
       {OneRun({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}),
        std::vector<Observation>{{1, 1700, 0.1}, {2, 1600, 0.2}, {1, 1500, 0.3}},
        std::vector<Observation>{{1, 70'000, 0.1}, {1, 1600, 0.2}}}) {
    SeriesObservations kept;
    for (const Observation& one : added) kept.Add(one);
    SeriesObservations copy = kept;
    copy.Add({});
    EXPECT_EQ(kept.size(), added.size());
    EXPECT_TRUE(std::ranges::equal(kept.All(), added, {}, fields, fields));
  }
}

TEST(StatisticsTest, BoundsFollowTheTableOfT) {
  const Estimate estimate = {.value = 10, .variance = 4, .degrees_of_freedom = 5};
  EXPECT_NEAR(estimate.High(0.025), 10 + (2 * 2.571), 1e-2);
  EXPECT_NEAR(estimate.Low(0.0005), 10 - (2 * 6.869), 1e-2);
}

TEST(StatisticsTest, ClearsAgreesWithTheLowerBound) {
  for (const double freedom : {1.0, 3.5, 4.0, 9.7, 400.0}) {
    const Estimate shift = {.value = 1, .variance = 1e-6, .degrees_of_freedom = freedom};
    for (const double risk : {0.025, 1e-8}) {
      EXPECT_TRUE(shift.Clears(shift.Low(risk) - 1e-6, risk)) << freedom;
      EXPECT_FALSE(shift.Clears(shift.Low(risk) + 1e-6, risk)) << freedom;
    }
  }
}

TEST(StatisticsTest, EqualTrialsStillGiveAnInterval) {
  const Estimate shift = EstimateShift(OneRun({1, 1, 1, 1}), OneRun({1, 1, 1, 1}), 0.01);
  EXPECT_DOUBLE_EQ(shift.variance, 2 * 0.01 * 0.01 / 4);
}

TEST(StatisticsTest, SpreadBetweenRunsCountsFromFourRuns) {
  std::vector<Observation> baseline;
  for (const int run : {1, 2, 3, 4}) {
    for (const Observation& trial : OneRun(std::vector<double>(8, run), run)) {
      baseline.push_back(trial);
    }
  }
  // The runs' variance is 5/3, which a mean of four has a quarter of, and a single run all of.
  const Estimate shift = EstimateShift(baseline, OneRun({2, 2, 2}, 5), 0.001);
  EXPECT_DOUBLE_EQ(shift.variance, 5.0 / 3 * 1.25);
  EXPECT_DOUBLE_EQ(shift.degrees_of_freedom, 3);
}

TEST(StatisticsTest, NodesAreIndependentButOneNodesGpusAreNot) {
  const std::vector<Estimate> four(4, {.value = 1, .variance = 8, .degrees_of_freedom = 10});
  EXPECT_DOUBLE_EQ(AverageWithinNode(four).variance, 8);
  EXPECT_DOUBLE_EQ(AverageAcrossNodes(four).variance, 2);
}

}  // namespace
}  // namespace gpugate
