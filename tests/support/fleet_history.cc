#include "tests/support/fleet_history.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "absl/strings/str_format.h"
#include "common/model/results.h"
#include "gate/changes.h"
#include "gate/outliers.h"
#include "tests/support/gate_simulation.h"

namespace gpugate {

FleetHistory::FleetHistory(Options options) : options_(std::move(options)), random_(options_.seed) {
  const std::vector<v1::Trial>& trials = Medians(options_.recording);
  for (size_t start = 0; start + kBlock <= trials.size(); ++start) {
    RunSummariser summariser;
    for (const v1::Trial& trial : std::span(trials).subspan(start, kBlock)) summariser.Add(trial);
    blocks_.push_back(std::move(summariser).Finish());
  }
  const size_t results = blocks_.front().results_size();
  std::normal_distribution<double> normal;
  paces_.resize(results * kGpus * options_.nodes);
  for (size_t i = 0; i < paces_.size(); ++i) {
    const bool is_shared = options_.seed % 2 == 1 && i % results != 0;
    paces_[i] = is_shared ? paces_[i - 1] : options_.between_gpus * normal(random_);
  }
}

std::string FleetHistory::NodeName(int node) { return absl::StrFormat("gpu-%04d", node); }

std::string FleetHistory::GpuName(int node, int gpu) {
  return absl::StrFormat("GPU-%d-%d", node, gpu);
}

absl::Time FleetHistory::TimeOf(int night) {
  return absl::FromUnixSeconds(1'800'000'000) + (night * absl::Hours(24));
}

SummarisedRun FleetHistory::Measure(int night, int node) {
  v1::Stack now;
  now.set_name("default");
  stack(night, node, now);
  auto known = std::ranges::find(stacks_, Fingerprint(now), Fingerprint);
  if (known == stacks_.end()) known = stacks_.insert(known, now);
  SummarisedRun run = {.set = {.run = night + 1,
                               .node = NodeName(node),
                               .suite = "nightly",
                               .time = TimeOf(night),
                               .stack_id = static_cast<int>(known - stacks_.begin()),
                               .stack = &*known}};
  v1::RunSummary& summary = run.summary;
  const v1::RunSummary& first = blocks_.front();
  *summary.mutable_benchmarks() = first.benchmarks();
  // A node's GPUs share its host, and so the first block for what is host-bound.
  const v1::RunSummary& of_host = blocks_[random_() % blocks_.size()];
  std::normal_distribution<double> normal;
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    (*summary.add_gpus() = first.gpus(0)).set_uuid(GpuName(node, gpu));
    v1::RunSummary::Place& place = *summary.add_places();
    place.set_model(first.gpus(0).model());
    place.add_gpus(GpuName(node, gpu));
    const v1::RunSummary& own = blocks_[random_() % blocks_.size()];
    for (int i = 0; i < first.results_size(); ++i) {
      const v1::Benchmark& benchmark = first.benchmarks(first.results(i).benchmark());
      if (first.places(first.results(i).place()).gpus().empty()) continue;
      v1::RunSummary::Result& result = *summary.add_results() =
          (benchmark.bound() == v1::BOUND_HOST ? of_host : own).results(i);
      result.set_place(gpu);
      const double pace = paces_[(((node * kGpus) + gpu) * first.results_size()) + i];
      double factor = std::exp(pace + (options_.between_nights * normal(random_))) *
                      (1 + slowdown({night, node, gpu, &benchmark, std::exp(pace)}));
      if (benchmark.better() == v1::BETTER_HIGHER) factor = 1 / factor;
      result.set_median(result.median() * factor);
      result.set_lowest(result.lowest() * factor);
      result.set_highest(result.highest() * factor);
    }
  }
  return run;
}

v1::Trial FleetHistory::MeasureTrial(int night, int node) {
  const SummarisedRun run = Measure(night, node);
  v1::Trial trial;
  *trial.mutable_stack() = *run.set.stack;
  *trial.mutable_gpus() = run.summary.gpus();
  for (const v1::RunSummary::Result& result : run.summary.results()) {
    v1::Measurement& measurement = *trial.add_measurements();
    *measurement.mutable_benchmark() = run.summary.benchmarks(result.benchmark());
    *measurement.mutable_gpus() = run.summary.places(result.place()).gpus();
    measurement.set_status(v1::STATUS_OK);
    measurement.add_samples(result.median());
  }
  return trial;
}

v1::FindOutliersResponse FleetHistory::Outliers(int night) {
  std::vector<SummarisedRun> runs;
  std::set<std::string> nodes;
  for (int node = 0; node < options_.nodes; ++node) {
    runs.push_back(Measure(night, node));
    nodes.insert(NodeName(node));
  }
  return FindOutliersIn(runs, nodes);
}

v1::FindChangesResponse FleetHistory::Changes(int nights, int first_night_asked) {
  ChangeFinder finder({.since = TimeOf(first_night_asked)});
  for (int node = 0; node < options_.nodes; ++node) {
    std::vector<SummarisedRun> runs;
    runs.reserve(nights);
    for (int night = 0; night < nights; ++night) runs.push_back(Measure(night, node));
    finder.AddNode(NodeName(node), runs, {});
  }
  return std::move(finder).Finish();
}

std::vector<std::string> FleetHistory::SteadyBenchmarks() const {
  const v1::RunSummary& block = blocks_.front();
  std::vector<std::string> names;
  for (const v1::RunSummary::Result& result : block.results()) {
    const v1::Benchmark& benchmark = block.benchmarks(result.benchmark());
    if (!block.places(result.place()).gpus().empty() &&
        std::abs(benchmark.tolerance() - 0.03) < 1e-9)
      names.push_back(benchmark.name());
  }
  return names;
}

OutlierAccuracy TryOutliers(const FleetHistory::Options& options, SlowTenth tenth) {
  FleetHistory fleet(options);
  const std::vector<std::string> steady = fleet.SteadyBenchmarks();
  const std::string& slowed = steady[options.seed / 2 % steady.size()];
  std::set<std::string> slow;
  fleet.slowdown = [&](const FleetHistory::Where& where) {
    if (tenth == SlowTenth::kHealthy ||
        ((where.node * FleetHistory::kGpus) + where.gpu) % 10 != 0 ||
        where.benchmark->name() != slowed) {
      return 0.0;
    }
    slow.insert(FleetHistory::GpuName(where.node, where.gpu));
    return tenth == SlowTenth::kSlowerThanPeers ? (1.08 / where.pace) - 1 : 0.08;
  };
  const v1::FindOutliersResponse found = fleet.Outliers();
  OutlierAccuracy accuracy = {.slow = static_cast<int>(slow.size())};
  for (const v1::Outlier& outlier : found.outliers())
    ++(slow.contains(outlier.gpu()) ? accuracy.named : accuracy.false_names);
  return accuracy;
}

ChangeAccuracy TryChanges(const FleetHistory::Options& options, int nights, int steps) {
  FleetHistory fleet(options);
  const std::vector<std::string> steady = fleet.SteadyBenchmarks();
  std::mt19937_64 random(~options.seed);
  struct Planted {
    int night;
    std::string benchmark;
    bool found = false;
  };
  std::vector<Planted> planted;
  planted.reserve(steps);
  // From the third night to the last but one.
  for (int node = 0; node < steps; ++node)
    planted.push_back(
        {2 + static_cast<int>(random() % (nights - 3)), steady[random() % steady.size()]});
  fleet.slowdown = [&](const FleetHistory::Where& where) {
    return where.node < steps && where.gpu == 0 && where.night >= planted[where.node].night &&
                   where.benchmark->name() == planted[where.node].benchmark
               ? 0.03
               : 0;
  };
  ChangeAccuracy accuracy = {.steps = steps};
  for (const v1::FindChangesResponse found = fleet.Changes(nights);
       const v1::ResultChange& change : found.changes()) {
    int explained = 0;
    for (int node = 0; node < steps; ++node) {
      const auto is_its_benchmark = [&](const v1::BenchmarkShift& shift) {
        return shift.benchmark().name() == planted[node].benchmark;
      };
      if (change.kind() != v1::ResultChange::KIND_STEP || change.slowdown() < 0 ||
          std::abs(change.run() - 1 - planted[node].night) > 1 ||
          std::ranges::count(change.gpus(), FleetHistory::GpuName(node, 0)) == 0 ||
          std::ranges::none_of(change.benchmarks(), is_its_benchmark)) {
        continue;
      }
      ++explained;
      planted[node].found = true;
    }
    if (explained < change.gpus_size()) ++accuracy.false_changes;
  }
  accuracy.found = static_cast<int>(std::ranges::count(planted, true, &Planted::found));
  return accuracy;
}

}  // namespace gpugate
