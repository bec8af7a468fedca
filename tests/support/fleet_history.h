#ifndef GPUGATE_TESTS_SUPPORT_FLEET_HISTORY_H_
#define GPUGATE_TESTS_SUPPORT_FLEET_HISTORY_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gate/run_summary.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// Nodes of eight GPUs that run a suite each night. The noise of a night is that of eight recorded
// trials in a row; how GPUs differ, and how they move from night to night, is assumed.
class FleetHistory {
 public:
  static constexpr int kGpus = 8;

  struct Options {
    std::string recording = "h100-b/unchanged";
    int nodes = 8;
    uint64_t seed = 0;
    // Standard deviations. With an odd seed a GPU differs alike in all benchmarks.
    double between_gpus = 0.01;
    double between_nights = 0;
  };
  struct Where {
    int night = 0;
    int node = 0;
    int gpu = 0;
    const v1::Benchmark* benchmark = nullptr;
    double pace = 1;  // How this GPU differs anyway, as a factor of its time.
  };

  explicit FleetHistory(Options options);

  static std::string NodeName(int node);
  static std::string GpuName(int node, int gpu);
  static absl::Time TimeOf(int night);

  // Night n is run n + 1. Its stack lives as long as the object.
  SummarisedRun Measure(int night, int node);
  // The same as one trial.
  v1::Trial MeasureTrial(int night, int node);

  v1::FindOutliersResponse Outliers(int night = 0);
  v1::FindChangesResponse Changes(int nights, int first_night_asked = 0);

  // The benchmarks of one GPU whose tolerance is 3%.
  std::vector<std::string> SteadyBenchmarks() const;

  // How much more time a result takes.
  std::function<double(const Where&)> slowdown = [](const Where&) { return 0; };
  std::function<void(int night, int node, v1::Stack&)> stack = [](int, int, v1::Stack&) {};

 private:
  Options options_;
  std::mt19937_64 random_;
  std::vector<v1::RunSummary> blocks_;
  std::vector<double> paces_;  // By node, GPU and result.
  std::deque<v1::Stack> stacks_;
};

struct OutlierAccuracy {
  int slow = 0;
  int named = 0;
  int false_names = 0;
};
// What a tenth of the GPUs are, in one steady benchmark.
enum class SlowTenth {
  kHealthy,
  kSlowerThanPeers,       // By 8% against their median.
  kSlowerThanThemselves,  // By 8%, which leaves half of them less than that behind their peers.
};
OutlierAccuracy TryOutliers(const FleetHistory::Options& options, SlowTenth tenth);

struct ChangeAccuracy {
  int steps = 0;
  int found = 0;  // At their first run, or one beside it.
  int false_changes = 0;
};
// Each of the first `steps` nodes has one GPU that steps by 3% in one steady benchmark.
ChangeAccuracy TryChanges(const FleetHistory::Options& options, int nights, int steps);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_FLEET_HISTORY_H_
