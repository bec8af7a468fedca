// Fills a state folder with a month of nightly runs, for daily_questions.py. One GPU in 500 turns
// slow on the way, and the second tenth of the fleet gets a slower cuBLAS.
//
//   fill-fleet FOLDER NODES [RECORDING]

#include <iostream>
#include <span>

#include "absl/log/globals.h"
#include "absl/time/clock.h"
#include "tests/support/fleet_history.h"
#include "tests/support/stored_fleet.h"

namespace gpugate {
namespace {

constexpr int kNights = 30;

void Fill(const std::string& folder, int nodes, const std::string& recording) {
  FleetHistory history({.recording = recording, .nodes = nodes});
  const auto has_new_cublas = [&](int night, int node) {
    return night >= 25 && node * 10 / nodes == 1;
  };
  history.stack = [&](int night, int node, v1::Stack& stack) {
    (*stack.mutable_versions())["driver"] = night >= 27 ? "580.95.05" : "580.65.06";
    (*stack.mutable_versions())["cublas"] = has_new_cublas(night, node) ? "13.1.0" : "13.0.2";
  };
  history.slowdown = [&](const FleetHistory::Where& where) {
    if (where.night >= 26 && ((where.node * FleetHistory::kGpus) + where.gpu) % 500 == 3)
      return 0.12;
    return has_new_cublas(where.night, where.node) && where.benchmark->name() == "gemm/bf16/8192"
               ? 0.04
               : 0;
  };

  StoredFleet fleet(folder);
  fleet.now = absl::Now() - (kNights * absl::Hours(24)) - absl::Hours(1);
  std::vector<std::string> names;
  for (int node = 0; node < nodes; ++node) {
    const v1::Trial trial = history.MeasureTrial(kNights, node);
    v1::Inventory inventory;
    *inventory.mutable_gpus() = trial.gpus();
    *inventory.mutable_default_stack() = trial.stack();
    fleet.Attach(names.emplace_back(FleetHistory::NodeName(node)), inventory);
  }
  for (int night = 0; night < kNights; ++night) {
    fleet.now += absl::Hours(24);
    const int run = fleet.CreateRun(names, /*trials=*/1);
    for (int node = 0; node < nodes; ++node)
      fleet.Report(run, names[node], 1, history.MeasureTrial(night, node));
    // As a coordinator would before the next night.
    while (fleet.store->SummariseSomeRuns().value()) {
    }
  }
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) {
  const std::span words(argv, argc);
  if (argc < 3) {
    std::cerr << "usage: fill-fleet FOLDER NODES [RECORDING]\n";
    return 2;
  }
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  gpugate::Fill(words[1], std::stoi(words[2]), argc > 3 ? words[3] : "h100-b/unchanged");
}
