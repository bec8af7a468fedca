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
        {.run = run, .cost = Sign(benchmark) * std::log(Median(measurement.samples()))});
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

const Series* Side::Find(const Place& place, const std::string& benchmark) const {
  const auto results = places_.find(place);
  if (results == places_.end()) return nullptr;
  const auto series = results->second.series.find(benchmark);
  return series == results->second.series.end() ? nullptr : &series->second;
}

bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b) {
  return a.revision() == b.revision() && a.unit() == b.unit() && a.better() == b.better();
}

double ValueOf(double cost, const v1::Benchmark& benchmark) {
  return std::exp(Sign(benchmark) * cost);
}

}  // namespace gpugate
