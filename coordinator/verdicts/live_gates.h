#ifndef GPUGATE_COORDINATOR_VERDICTS_LIVE_GATES_H_
#define GPUGATE_COORDINATOR_VERDICTS_LIVE_GATES_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/runs/scheduler.h"
#include "coordinator/verdicts/stored_gate.h"

namespace gpugate {

// Gives verdicts, and has the one loop that measures suspects again, for people, schedules and
// rollouts alike. A gate's looks are the stored runs that recheck its candidate, so neither a
// restart nor asking again gives it more of them. Thread-safe.
class LiveGates {
 public:
  struct Options {
    Clocks clocks;
    std::function<void(const std::string& node)> on_first_baseline;
  };

  // All three must outlive it.
  LiveGates(Store& store, const Registry& registry, Scheduler& scheduler, Options options);

  // Takes up the jobs that were under way.
  absl::Status Load();

  // Judges what there is, and stores the verdict. Measures nothing.
  absl::StatusOr<v1::GateResponse> JudgeNow(const v1::GateRequest& request, const Actor& actor,
                                            const Store::VerdictOrigin& origin = {});

  // One turn of the loop. Returns the last answer, whose verdict is stored, or nothing while the
  // runs that it leaves in `measuring` go on. A caller that has lost those may pass none. Cancelled
  // if a person has cancelled one of them.
  absl::StatusOr<std::optional<v1::GateResponse>> Advance(const v1::GateRequest& request,
                                                          const Actor& actor,
                                                          std::vector<int>& measuring,
                                                          const Store::VerdictOrigin& origin = {});

  // The same loop as a durable job, which Tick advances. One that ends at once has no id.
  absl::StatusOr<v1::LiveGate> Start(const v1::GateRequest& request, const Actor& actor);
  absl::StatusOr<v1::LiveGate> Get(int id);
  // From one thread.
  absl::Status Tick();

 private:
  absl::StatusOr<v1::GateResponse> Record(const v1::GateRequest& request, GateResult result,
                                          const Actor& actor, const Store::VerdictOrigin& origin);
  absl::Status AdvanceJob(v1::LiveGate& job);

  Store& store_;
  const Registry& registry_;
  Scheduler& scheduler_;
  const Options options_;

  absl::Mutex mutex_;
  std::map<int, v1::LiveGate> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_LIVE_GATES_H_
