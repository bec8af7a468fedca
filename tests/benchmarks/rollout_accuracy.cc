// Prints the table of docs/rollout.md, and exits with 1 if a target is missed. It is seeded.
//
// Usage: rollout-accuracy [ROLLOUTS_FOR_EACH_CASE]

#include <iostream>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/support/rollout_simulation.h"

namespace gpugate {
namespace {

// Of the cases that have one.
constexpr double kTarget = 0.95;

// Returns whether it meets the target.
bool PrintRow(const std::string& name, SimulatedRollout setup, int seeds) {
  std::map<v1::Outcome, double> shares;
  double early = 0;
  for (setup.seed = 0; std::cmp_less(setup.seed, seeds); ++setup.seed) {
    const v1::Rollout rollout = Simulate(setup);
    shares[rollout.outcome()] += 1;
    if (rollout.outcome() == v1::OUTCOME_FAIL && 4 * NodesWithNewDriver(rollout) < setup.nodes)
      early += 1;
  }
  const auto percent = [&](double count) { return 100 * count / seeds; };
  std::cout << absl::StrFormat("| %s | %s | %d | %.1f%% | %.1f%% | %.1f%% | %.1f%% |\n", name,
                               absl::StrJoin(setup.models, " and "), seeds,
                               percent(shares[v1::OUTCOME_PASS]), percent(shares[v1::OUTCOME_FAIL]),
                               percent(early), percent(shares[v1::OUTCOME_INCONCLUSIVE]))
            << std::flush;
  return (setup.launch_slowdown > 0 ? early : shares[v1::OUTCOME_PASS]) >= kTarget * seeds;
}

int PrintTable(int seeds) {
  using Models = std::vector<std::string>;
  const Models mixed = {"h100-b", "h200-a"};
  std::cout << "| Case | Recordings | Rollouts | Done | Failed | Failed before a quarter | "
               "Inconclusive |\n"
               "|---|---|---|---|---|---|---|\n";
  bool met = true;
  for (const Models& models : {Models{"h100-b"}, Models{"h200-a"}, mixed}) {
    met &= PrintRow("Healthy, 10% drift", {.models = models, .drift = 0.1}, seeds);
    met &= PrintRow("Launches 25% slower, 10% drift",
                    {.models = models, .drift = 0.1, .launch_slowdown = 0.25}, seeds);
  }
  met &= PrintRow("Healthy, no drift", {.models = mixed}, seeds);
  // These have no target, and show what the controls are worth.
  PrintRow("Healthy, 10% drift, a quarter idle",
           {.models = mixed, .idle_share = 0.25, .drift = 0.1}, seeds);
  PrintRow("Launches 25% slower, a quarter idle",
           {.models = mixed, .idle_share = 0.25, .launch_slowdown = 0.25}, seeds);
  PrintRow("Healthy, 10% drift, no controls", {.models = mixed, .controls = false, .drift = 0.1},
           seeds);
  PrintRow("Launches 25% slower, no controls",
           {.models = mixed, .controls = false, .launch_slowdown = 0.25}, seeds);
  return met ? 0 : 1;
}

}  // namespace

}  // namespace gpugate

int main(int argc, char** argv) {
  int seeds = 200;
  const std::span arguments(argv, argc);
  if (arguments.size() > 1 && (!absl::SimpleAtoi(arguments[1], &seeds) || seeds < 1)) {
    std::cerr << "usage: rollout-accuracy [ROLLOUTS_FOR_EACH_CASE]\n";
    return 2;
  }
  return gpugate::PrintTable(seeds);
}
