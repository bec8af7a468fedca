#include "tests/support/recording.h"

#include <array>
#include <filesystem>
#include <string_view>

#include "absl/strings/str_split.h"
#include "common/base/files.h"

namespace gpugate {

std::vector<v1::Trial> LoadRecording(const std::string& name) {
  const std::string csv =
      ReadFile(std::filesystem::path(GPUGATE_TEST_DATA "/trials") / (name + ".csv")).value();
  std::vector<v1::Trial> trials;
  for (const std::string_view line : absl::StrSplit(csv, '\n', absl::SkipEmpty())) {
    if (line.starts_with("node,")) continue;
    const std::array<std::string_view, 10> cells = absl::StrSplit(line, ',');
    const auto& [node, uuid, model, id, benchmark_name, unit, tolerance, bound, value, clock] =
        cells;
    const int number = std::stoi(std::string(id));
    if (trials.empty() || trials.back().number() != number) {
      v1::Trial& trial = trials.emplace_back();
      trial.set_node(node);
      trial.set_number(number);
      v1::Gpu& gpu = *trial.add_gpus();
      gpu.set_uuid(uuid);
      gpu.set_model(model);
    }
    auto& measurements = *trials.back().mutable_measurements();
    if (measurements.empty() || measurements.rbegin()->benchmark().name() != benchmark_name) {
      v1::Measurement& measurement = *measurements.Add();
      if (!uuid.empty()) measurement.add_gpus(uuid);
      if (!clock.empty())
        measurement.mutable_conditions()->set_counted_sm_clock_mhz(std::stoi(std::string(clock)));
      measurement.set_status(v1::STATUS_OK);
      v1::Benchmark& benchmark = *measurement.mutable_benchmark();
      benchmark.set_name(benchmark_name);
      benchmark.set_unit(unit);
      benchmark.set_better(unit.ends_with("/s") ? v1::BETTER_HIGHER : v1::BETTER_LOWER);
      benchmark.set_bound(bound == "host" ? v1::BOUND_HOST : v1::BOUND_GPU);
      benchmark.set_tolerance(std::stod(std::string(tolerance)) / 100);
      benchmark.set_revision(1);
    }
    measurements.rbegin()->add_samples(std::stod(std::string(value)));
  }
  return trials;
}

void SlowDown(v1::Measurement& measurement, double fraction) {
  const bool is_rate = measurement.benchmark().better() == v1::BETTER_HIGHER;
  for (double& sample : *measurement.mutable_samples()) {
    sample = is_rate ? sample / (1 + fraction) : sample * (1 + fraction);
  }
}

}  // namespace gpugate
