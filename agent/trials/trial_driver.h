#ifndef GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_
#define GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/gpu_monitor.h"
#include "agent/trials/runner_process.h"
#include "gpugate/v1/agent_service.pb.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

// What a run asks of one node.
struct TrialPlan {
  std::string node;
  v1::Catalogue benchmarks;
  int gpus = 0;  // Zero means all.
  Environment settings;
  v1::Iterations iterations;
  bool gives_way = false;  // Whether to stop if another job arrives during a trial.
};

// Makes the trials of one run on this node, driving a fresh runner for each GPU in step. A runner
// that crashes, hangs or miscomputes costs one failed result; the rest of the trial goes on.
class TrialDriver {
 public:
  TrialDriver(RunnerOptions options, runner::v1::Machine machine, TrialPlan plan,
              std::vector<v1::Finding> doctor_errors = {});

  // Leaves the trial's run and number to the caller. Fails only if it is cancelled, gives way,
  // or can start no runner.
  absl::StatusOr<v1::Trial> RunTrial();

  // The two steps of a trial with other nodes. Such a trial runs only collectives, and ends at the
  // first one that breaks the group. The coordinator, which hears from every node, names the
  // culprits.
  absl::StatusOr<v1::GroupReady> PrepareGroup(bool leads);
  absl::StatusOr<v1::Trial> RunInGroup(const v1::GroupStart& group);
  // Call this only once every node has finished, because a rank that is done may still be sending.
  void LeaveGroup();

 private:
  // GPU UUIDs: one, a pair, several for a collective, or none for the host.
  using Gpus = std::vector<std::string>;

  void BeginTrial();
  absl::Status Run(const v1::CatalogueEntry& entry);
  absl::Status RunOnEach(const v1::Benchmark& benchmark, const std::vector<Gpus>& subjects);
  absl::Status RunCollective(const v1::Benchmark& benchmark);
  absl::Status RunOnSeveral(const v1::CatalogueEntry& entry);
  absl::StatusOr<runner::v1::Result> CreateGroup();
  absl::StatusOr<v1::Measurement> MeasureRanks(const v1::Benchmark& benchmark,
                                               const v1::GroupStart& group, uint64_t seed);
  void EndGroupTrialWith(v1::Measurement hardware_error);

  absl::StatusOr<RunnerProcess::Call> MeasureCall(const v1::Benchmark& benchmark,
                                                  const std::string& gpu, uint64_t seed);
  absl::StatusOr<RunnerProcess*> RunnerFor(const std::string& gpu);
  void StopRunners(const Gpus& gpus);

  bool WorthTrying(const v1::Benchmark& benchmark, const Gpus& gpus);
  v1::Measurement Interpret(const v1::Benchmark& benchmark, const runner::v1::Result& result);
  void Record(v1::Measurement measurement, const Gpus& gpus);

  RunnerOptions options_;
  runner::v1::Machine machine_;
  TrialPlan plan_;
  std::vector<v1::Finding> doctor_errors_;
  Gpus visible_gpus_;
  std::map<std::string, std::string> mig_uuids_;  // From gpugate's names to the driver's UUIDs.
  GpuMonitor monitor_;
  std::map<Gpus, std::set<std::string>> hung_benchmarks_;

  // These last for one trial.
  v1::Trial trial_;
  std::map<std::string, std::unique_ptr<RunnerProcess>> runners_;  // By UUID; "" for the host.
  std::string group_id_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_
