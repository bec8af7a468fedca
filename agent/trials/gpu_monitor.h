#ifndef GPUGATE_AGENT_TRIALS_GPU_MONITOR_H_
#define GPUGATE_AGENT_TRIALS_GPU_MONITOR_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/runner_process.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Watches the GPUs through a run's trials, from a runner that never makes a context.
class GpuMonitor {
 public:
  // `gpus` are the UUIDs of whole GPUs.
  GpuMonitor(RunnerOptions options, std::vector<std::string> gpus);

  // Call this before any other runner starts.
  absl::Status BeginTrial();

  // Call this between benchmarks. Returns Busy if another job has arrived: since the first trial
  // began, a GPU has gained more contexts than the `own_contexts` of gpugate explain.
  // It asks the driver at most a few times a second, unless `must` is set.
  absl::Status CheckAlone(int own_contexts, bool must);

  struct Health {
    // A failed one for each kind of hardware error that is new, and a skipped one for each kind
    // that the driver does not show. Each has its GPU's UUID.
    std::vector<v1::Measurement> results;
    // What a trial gains: the corrected errors, and notes on those that healthy GPUs have too.
    v1::Trial additions;
    std::map<std::string, int> nvlinks;  // That are up now, by UUID.

    // All but the results.
    void AddTo(v1::Trial& trial) const;
  };
  absl::StatusOr<Health> EndTrial();

  // Who uses the GPUs' memory now. Empty if that cannot be told.
  runner::v1::GpuReadings ReadUsage() {
    return Look(/*for_errors=*/false).value_or(runner::v1::GpuReadings());
  }

 private:
  absl::StatusOr<runner::v1::GpuReadings> Look(bool for_errors);

  RunnerOptions options_;
  std::vector<std::string> gpus_;
  std::unique_ptr<RunnerProcess> runner_;
  std::map<std::string, int> contexts_;  // That each GPU had at the start.
  absl::Time next_look_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_GPU_MONITOR_H_
