// How often outliers and changes are right, on simulated fleets. docs/outliers-and-changes.md has
// the figures.
//
//   fleet-accuracy [OUTLIER_FLEETS [CHANGE_FLEETS]]

#include <iostream>
#include <map>
#include <span>
#include <string>

#include "absl/strings/str_format.h"
#include "tests/support/fleet_history.h"

namespace gpugate {
namespace {

void ReportOutliers(const std::string& recording, int nodes, int fleets) {
  std::map<SlowTenth, OutlierAccuracy> totals;
  for (int seed = 0; seed < fleets; ++seed) {
    for (const SlowTenth tenth :
         {SlowTenth::kHealthy, SlowTenth::kSlowerThanPeers, SlowTenth::kSlowerThanThemselves}) {
      // Each of the other two has many slow GPUs to count.
      if (tenth != SlowTenth::kHealthy && seed * nodes >= 20'000) continue;
      const OutlierAccuracy one = TryOutliers(
          {.recording = recording, .nodes = nodes, .seed = static_cast<uint64_t>(seed)}, tenth);
      totals[tenth].slow += one.slow;
      totals[tenth].named += one.named;
      totals[tenth].false_names += one.false_names > 0 ? 1 : 0;
    }
  }
  const auto share = [&](SlowTenth tenth) {
    return 100.0 * totals[tenth].named / totals[tenth].slow;
  };
  std::cout
      << absl::StrFormat(
             "outliers, %s, %d nodes: of %d slow GPUs, %.2f%% named if 8%% slower than peers, and "
             "%.2f%% if than themselves; a false name in %d of %d healthy fleets\n",
             recording, nodes, totals[SlowTenth::kSlowerThanPeers].slow,
             share(SlowTenth::kSlowerThanPeers), share(SlowTenth::kSlowerThanThemselves),
             totals[SlowTenth::kHealthy].false_names, fleets)
      << std::flush;
}

void ReportChanges(const std::string& recording, double between_nights, int fleets) {
  constexpr int kNodes = 100;
  constexpr int kNights = 90;
  ChangeAccuracy total;
  for (int seed = 0; seed < fleets; ++seed) {
    const ChangeAccuracy one = TryChanges({.recording = recording,
                                           .nodes = kNodes,
                                           .seed = static_cast<uint64_t>(seed),
                                           .between_nights = between_nights},
                                          kNights, /*steps=*/kNodes / 2);
    total.steps += one.steps;
    total.found += one.found;
    total.false_changes += one.false_changes;
  }
  std::cout << absl::StrFormat(
                   "changes, %s, %.1f%% between nights: %d of %d steps found (%.2f%%); %d false "
                   "changes in %d months\n",
                   recording, 100 * between_nights, total.found, total.steps,
                   100.0 * total.found / total.steps, total.false_changes, fleets * kNights / 30)
            << std::flush;
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) {
  const std::span words(argv, argc);
  const int outlier_fleets = argc > 1 ? std::stoi(words[1]) : 100;
  const int change_fleets = argc > 2 ? std::stoi(words[2]) : 10;
  for (const std::string recording : {"h100-b/unchanged", "h200-a/unchanged", "h200-c/full"}) {
    // The full suite has ten times the results.
    const int divisor = recording.ends_with("full") ? 2 : 1;
    for (const int nodes : {8, 1000})
      gpugate::ReportOutliers(recording, nodes, outlier_fleets / divisor);
    for (const double between_nights : {0.0, 0.003})
      gpugate::ReportChanges(recording, between_nights, change_fleets / divisor);
  }
}
