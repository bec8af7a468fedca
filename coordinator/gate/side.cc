#include "coordinator/gate/side.h"

#include <algorithm>
#include <cmath>

#include "common/median.h"
#include "common/results.h"

namespace gpugate {
namespace {

double Sign(const v1::Benchmark& benchmark) {
  return benchmark.better() == v1::BETTER_HIGHER ? -1 : 1;
}

void AddTo(Series& series, const v1::Measurement& measurement, int run) {
  const v1::Benchmark& benchmark = measurement.benchmark();
  if (series.attempts == 0 || !SameRevision(series.benchmark, benchmark)) {
    series = {.benchmark = benchmark};
  }
  ++series.attempts;
  if (measurement.status() == v1::STATUS_OK) {
    series.observations.push_back(
        {.run = run, .cost = CostOf(Median(measurement.samples()), benchmark)});
    if (const v1::Conditions& now = measurement.conditions(); measurement.has_conditions()) {
      ++series.conditions.readings;
      series.conditions.sm_clock_sum += now.sm_clock_mhz();
      series.conditions.memory_clock_sum += now.memory_clock_mhz();
      series.conditions.throttle_reasons.insert(now.throttle_reasons().begin(),
                                                now.throttle_reasons().end());
    }
    return;
  }
  if (series.failures == 0) {
    series.status = measurement.status();
    series.message = measurement.message();
  }
  if (IsFailure(measurement.status())) ++series.failures;
}

}  // namespace

void Side::Add(const v1::Trial& trial) {
  nodes_[trial.node()] = {
      .stack = trial.stack(),
      .gpus = {trial.gpus().begin(), trial.gpus().end()},
      .doctor_errors = {trial.doctor_errors().begin(), trial.doctor_errors().end()}};
  for (const v1::Measurement& measurement : trial.measurements()) {
    Place place = {.node = trial.node(),
                   .gpus = {measurement.gpus().begin(), measurement.gpus().end()}};
    std::ranges::sort(place.gpus);
    const auto [results, is_new] = places_.try_emplace(std::move(place));
    if (is_new) results->second.model = ModelOf(measurement, trial);
    AddTo(results->second.series[measurement.benchmark().name()], measurement, trial.run());
  }
}

void Side::Forget(const std::string& node) {
  nodes_.erase(node);
  std::erase_if(places_, [&](const auto& place) { return place.first.node == node; });
}

const Series* Side::Find(const Place& place, const std::string& benchmark) const {
  const auto results = places_.find(place);
  if (results == places_.end()) return nullptr;
  const auto series = results->second.series.find(benchmark);
  return series == results->second.series.end() ? nullptr : &series->second;
}

bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b) {
  return a.revision() == b.revision() && a.unit() == b.unit() && a.better() == b.better();
}

double CostOf(double value, const v1::Benchmark& benchmark) {
  return Sign(benchmark) * std::log(value);
}

double ValueOf(double cost, const v1::Benchmark& benchmark) {
  return std::exp(Sign(benchmark) * cost);
}

}  // namespace gpugate
