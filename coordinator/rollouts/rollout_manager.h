#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_MANAGER_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_MANAGER_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/rollouts/backend.h"
#include "coordinator/rollouts/own_actors.h"
#include "coordinator/rollouts/rollout_config.h"
#include "coordinator/rollouts/rollout_report.h"
#include "coordinator/rollouts/step.h"
#include "coordinator/runs/scheduler.h"
#include "coordinator/verdicts/live_gates.h"
#include "gpugate/v1/rollout_service.pb.h"

namespace gpugate {

// After this much silence a lease lapses. Its holder renews it several times as often.
inline constexpr absl::Duration kLeaseTime = absl::Seconds(20);

// The rollouts, as durable jobs. It takes their steps, carries out what those order inside the
// coordinator, and offers the rest to whoever holds the lease. Every change is stored before
// anybody hears of it, so a restart needs no recovery. Thread-safe.
class RolloutManager {
 public:
  struct Options {
    RolloutConfig config;
    std::filesystem::path state_dir;
    Clocks clocks;
    std::function<absl::StatusOr<v1::AcceptBaselineResponse>(const v1::AcceptBaselineRequest&,
                                                             const std::string& who)>
        accept_baseline;
  };

  // All four must outlive it.
  RolloutManager(Store& store, Registry& registry, Scheduler& scheduler, LiveGates& gates,
                 Options options);

  // Reads the stored rollouts, and takes up those that the coordinator was acting on.
  absl::Status Load();

  // The RPCs of rollout_service.proto. One that takes `who` needs an operator.
  absl::StatusOr<v1::GetRolloutSetupResponse> GetRolloutSetup(
      const v1::GetRolloutSetupRequest& request);
  absl::StatusOr<v1::GetRolloutResponse> GetRollout(const v1::GetRolloutRequest& request);
  absl::StatusOr<v1::StartRolloutResponse> StartRollout(const v1::StartRolloutRequest& request,
                                                        const std::string& who);
  absl::StatusOr<v1::ChangeRolloutResponse> ChangeRollout(const v1::ChangeRolloutRequest& request,
                                                          const std::string& who);
  absl::StatusOr<v1::ActOnRolloutResponse> ActOnRollout(const v1::ActOnRolloutRequest& request,
                                                        const std::string& who);

  // Stores a record that its caller drives. That ends any lease on it.
  absl::StatusOr<v1::StoredRollout> SaveForCaller(const v1::SaveRolloutRequest& request,
                                                  const Actor& actor);

  // The waivers that schedules honour beside their own policy's.
  std::vector<v1::Waiver> KeptWaivers();

  // Takes the steps that are due. Call it many times a second, from one thread.
  absl::Status Tick();

 private:
  // A rollout as it is stored, and what may be forgotten of it in a restart.
  struct Job {
    v1::Rollout rollout;
    int revision = 0;
    // By the steady clock.
    absl::Time holder_heard;
    absl::Time action_heard;
    absl::Time changed;
    absl::Time next_step = absl::InfinitePast();
    // These hold only for this revision.
    std::optional<v1::RolloutAction> offer;
    std::optional<v1::RolloutActionResult> answer;
    std::vector<int> rechecks;
    std::string waiting_for;
  };

  // rollout_manager.cc: storing, and operators' commands.
  absl::StatusOr<Job*> Find(int id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // `action` is for the audit log. A rollout with no id gets one.
  absl::StatusOr<Job*> Save(v1::Rollout rollout, const Actor& actor = {},
                            const std::string& action = "") ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Job& Remember(v1::Rollout rollout, int revision) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::Rollout> Copy(int id) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<Fleet> ReadFleet(const std::string& selector = "") const;
  absl::StatusOr<VerdictsById> ReadVerdicts(const v1::Rollout& rollout);
  absl::StatusOr<v1::Rollout> PlanOwn(const v1::StartRolloutRequest& request)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status CheckOwn(const v1::Rollout& rollout);
  absl::Status GiveLease(const std::string& holder, v1::Rollout& rollout)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::ChangeRolloutResponse> AcceptBaselines(const v1::Rollout& rollout,
                                                            const std::string& who);

  // rollout_jobs.cc: leases and steps.
  absl::Status Hear(const v1::ActOnRolloutRequest& request, Job& job)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status TakeResult(const v1::RolloutActionResult& result, Job& job)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AbandonAction(Job& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckSilence(Job& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Observations> Observe(const v1::Rollout& rollout);
  // Steps a copy of the job. A gate can take a while, so this runs without the lock.
  absl::StatusOr<Orders> Decide(Job& copy);
  absl::Status Commit(Job& copy, Orders orders, Job& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns whether the rollout changed.
  absl::StatusOr<bool> StepIfDue(int id) ABSL_LOCKS_EXCLUDED(mutex_);
  Actor ActorOf(const v1::Rollout& rollout) const;

  Store& store_;
  Registry& registry_;
  Scheduler& scheduler_;
  LiveGates& gates_;
  const Options options_;
  const absl::Time start_time_;

  absl::Mutex mutex_;
  std::map<int, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  OwnActors own_actors_;  // Last, since its threads call the rest. Tick's own.
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_MANAGER_H_
