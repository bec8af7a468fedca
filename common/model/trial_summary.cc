#include "common/model/trial_summary.h"

#include <cmath>

#include "common/base/median.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

double SignOfCost(const v1::Benchmark& benchmark) {
  return benchmark.better() == v1::BETTER_HIGHER ? -1 : 1;
}

// Takes out of each sample the part that the host's pace beside it explains.
double CostAtStandardPace(const v1::Measurement& measurement) {
  constexpr double kStandardPace = 20e-6;  // Any would do, but stored summaries depend on this one.
  const v1::Conditions& conditions = measurement.conditions();
  std::vector<double> costs(measurement.samples_size());
  for (int i = 0; i < measurement.samples_size(); ++i) {
    costs[i] = CostOf(measurement.samples(i), measurement.benchmark()) -
               (conditions.pace_exponent() * std::log(conditions.host_paces(i) / kStandardPace));
  }
  return Median(costs);
}

}  // namespace

double CostOf(double value, const v1::Benchmark& benchmark) {
  return IsJudgedByDifference(benchmark) ? value : SignOfCost(benchmark) * std::log(value);
}

double ValueOf(double cost, const v1::Benchmark& benchmark) {
  return IsJudgedByDifference(benchmark) ? cost : std::exp(SignOfCost(benchmark) * cost);
}

Attempt AttemptOf(const v1::Measurement& measurement) {
  const v1::Conditions& conditions = measurement.conditions();
  Attempt attempt = {.kind = &measurement,
                     .details = &measurement,
                     .sm_clock_mhz = conditions.sm_clock_mhz(),
                     .memory_clock_mhz = conditions.memory_clock_mhz(),
                     .counted_sm_clock_mhz = conditions.counted_sm_clock_mhz(),
                     .pcie_width = conditions.pcie_width(),
                     .temperature_celsius = conditions.temperature_celsius(),
                     .power_watts = conditions.power_watts(),
                     .digest = measurement.fingerprint().digest(),
                     .error = measurement.fingerprint().error()};
  const auto& samples = measurement.samples();
  if (samples.empty()) return attempt;
  attempt.median = samples.size() == 1 ? samples[0] : Median(samples);
  if (conditions.host_paces_size() != samples.size()) return attempt;
  attempt.pace =
      Median(std::vector<double>(conditions.host_paces().begin(), conditions.host_paces().end()));
  attempt.pace_cost =
      CostOf(attempt.median, measurement.benchmark()) - CostAtStandardPace(measurement);
  return attempt;
}

v1::Conditions ConditionsOf(const Attempt& attempt) {
  v1::Conditions conditions = attempt.kind->conditions();
  *conditions.mutable_throttle_reasons() = attempt.details->conditions().throttle_reasons();
  conditions.set_sm_clock_mhz(attempt.sm_clock_mhz);
  conditions.set_memory_clock_mhz(attempt.memory_clock_mhz);
  conditions.set_counted_sm_clock_mhz(attempt.counted_sm_clock_mhz);
  conditions.set_pcie_width(attempt.pcie_width);
  conditions.set_temperature_celsius(attempt.temperature_celsius);
  conditions.set_power_watts(attempt.power_watts);
  conditions.clear_timeline();
  conditions.clear_host_paces();
  return conditions;
}

}  // namespace gpugate
