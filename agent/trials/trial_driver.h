#ifndef GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_
#define GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/gpu_monitor.h"
#include "agent/trials/own_libraries.h"
#include "agent/trials/runner_process.h"
#include "agent/trials/turns.h"
#include "agent/trials/workload_trial.h"
#include "common/base/files.h"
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
  bool gives_way = false;                 // Whether to stop if another job arrives during a trial.
  std::vector<WorkloadConfig> workloads;  // Those that `benchmarks` may name.
  std::vector<std::string> secret_paths;  // What they must not read.
  bool asks_doctor = true;                // Whether the trials carry the stack's doctor errors.
};

// The stack that a run measures.
struct StackUnderTest {
  RunnerOptions options;  // With an environment that loads it.
  runner::v1::Machine machine;
  std::vector<v1::Finding> doctor_errors;
  OwnLibraries libraries;
  std::optional<TemporaryFolder> links;  // On the environment's library path.
};

// Makes the trials of one run on this node, driving a fresh runner for each GPU in step. A runner
// that crashes, hangs or miscomputes costs one failed result; the rest of the trial goes on.
class TrialDriver {
 public:
  TrialDriver(StackUnderTest stack, TrialPlan plan);

  // Leaves the trial's run and number to the caller. Fails only if it is cancelled, gives way,
  // can start no runner, or finds that the stack did not load.
  absl::StatusOr<v1::Trial> RunTrial();

  // Makes a trial for each driver, with the runners of all of them resident and taking turns. The
  // drivers must have one plan. It stops short if one of several is crowded.
  static absl::StatusOr<std::vector<v1::Trial>> RunTogether(std::span<TrialDriver* const> drivers);

  // Whether a benchmark of the last trial lacked the GPU or its memory.
  bool was_crowded() const { return was_crowded_; }

  // The two steps of a trial with other nodes. Such a trial runs only collectives and workloads of
  // groups, and ends at the first one that breaks the group. The coordinator, which hears from
  // every node, names the culprits.
  absl::StatusOr<v1::GroupReady> PrepareGroup(bool leads);
  absl::StatusOr<v1::Trial> RunInGroup(const v1::GroupStart& group);
  // Call this only once every node has finished, because a rank that is done may still be sending.
  void LeaveGroup();

 private:
  // GPU UUIDs: one, a pair, several for a collective, or none for the host.
  using Gpus = std::vector<std::string>;

  // What is measured at the same time.
  using Step = std::vector<Gpus>;

  static absl::Status RunEntry(const v1::CatalogueEntry& entry,
                               std::span<TrialDriver* const> drivers);
  static absl::Status RunInTurns(const v1::CatalogueEntry& entry,
                                 std::span<TrialDriver* const> drivers, bool paired);

  void BeginTrial();
  v1::Trial EndTrial(const GpuMonitor::Health& health);
  // Records the benchmark at once if it cannot run here.
  std::vector<Step> StepsOf(const v1::CatalogueEntry& entry);
  // Takes out of `step` what is not worth trying.
  absl::StatusOr<Batch> Prepare(const v1::CatalogueEntry& entry, Step& step);
  void ListUpcoming(runner::v1::Measure& measure) const;
  absl::Status PreloadForHost();
  absl::StatusOr<Batch> PrepareCollective(const v1::Benchmark& benchmark, uint64_t seed);
  absl::Status Conclude(const v1::CatalogueEntry& entry, const Step& step, const Batch& batch,
                        bool in_turns);
  void RecordCollective(v1::Measurement measurement);

  bool HasCollectives() const;
  absl::StatusOr<runner::v1::Result> CreateGroup();
  absl::StatusOr<Batch> PrepareRanks(const v1::Benchmark& benchmark, const v1::GroupStart& group,
                                     uint64_t seed);
  v1::Measurement ConcludeRanks(const v1::Benchmark& benchmark, const Batch& batch);
  // Null unless the entry is a workload's.
  const WorkloadConfig* WorkloadOf(const v1::CatalogueEntry& entry) const;
  bool HasGroupWorkloads() const;
  absl::Status RunWorkloadHere(const WorkloadConfig& config, GpuMonitor& monitor);
  // With no `gpus`, it has all of them, but as part of a group.
  absl::Status RunWorkloadOn(const WorkloadConfig& config, const Gpus& gpus,
                             std::vector<Environment> processes, GpuMonitor& monitor);

  void KillGpuRunners();  // Without waiting for them to end.
  void StopAllRunners();
  void MakeRoomForPair(const Step& step);
  void EndGroupTrialWith(v1::Measurement hardware_error);

  absl::StatusOr<RunnerProcess::Call> MeasureCall(const v1::Benchmark& benchmark,
                                                  const std::string& gpu, uint64_t seed);
  absl::StatusOr<RunnerProcess*> RunnerFor(const std::string& gpu);
  void StopRunners(const Gpus& gpus);

  bool WorthTrying(const v1::Benchmark& benchmark, const Gpus& gpus);
  v1::Measurement Interpret(const v1::Benchmark& benchmark, const runner::v1::Result& result);
  absl::Status NoteLoaded(const google::protobuf::RepeatedPtrField<std::string>& files,
                          bool by_workload);
  void Record(v1::Measurement measurement, const Gpus& gpus);

  StackUnderTest stack_;
  TrialPlan plan_;
  Gpus visible_gpus_;
  Gpus whole_gpus_;  // Those that are no MIG instance, and so can reach each other.
  std::map<std::string, std::string> mig_uuids_;  // From gpugate's names to the driver's UUIDs.
  GpuMonitor monitor_;
  std::map<Gpus, std::set<std::string>> hung_benchmarks_;
  bool may_preload_ = true;

  // These last for one trial.
  v1::Trial trial_;
  std::map<std::string, std::unique_ptr<RunnerProcess>> runners_;  // By UUID; "" for the host.
  std::string group_id_;
  std::set<std::string> loaded_files_;
  bool was_crowded_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_TRIAL_DRIVER_H_
