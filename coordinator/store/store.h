#ifndef GPUGATE_COORDINATOR_STORE_STORE_H_
#define GPUGATE_COORDINATOR_STORE_STORE_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "coordinator/selectors.h"
#include "coordinator/store/database.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

inline constexpr std::string_view kImportedSuite = "imported";

// Everything that the coordinator remembers, and all of its SQL. A change is on disk when its
// method returns. Thread-safe.
class Store {
 public:
  // One node's part of a run, with what it takes to hand it out.
  struct TaskRecord {
    int run = 0;
    std::string run_key;
    v1::RunSpec spec;
    v1::RunState state = v1::RUN_STATE_UNSPECIFIED;
    std::vector<int> missing_trials;
  };

  // Where a page of trials starts: just after this one.
  struct TrialCursor {
    std::string node;
    int number = 0;
  };

  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& file);

  // Also adds to the stack history of each node whose facts have changed, as of its last_seen_time.
  absl::Status PutNodes(const std::vector<v1::Node>& nodes);
  absl::StatusOr<std::vector<v1::Node>> ListNodes();
  // Oldest first.
  absl::StatusOr<std::vector<v1::StackRecord>> StackHistory(const std::string& node);

  // Returns the new run's id.
  absl::StatusOr<int> CreateRun(const v1::RunSpec& spec, const std::vector<std::string>& nodes,
                                absl::Time now);
  // Zero means the latest that is not a recheck.
  absl::StatusOr<v1::Run> GetRun(int id);
  // Newest first.
  absl::StatusOr<std::vector<v1::Run>> ListRuns(int before_id, int limit);

  absl::StatusOr<std::optional<TaskRecord>> GetTask(int run, const std::string& node);
  // The runs that each node has yet to finish, oldest first; for one node if it is named.
  absl::StatusOr<std::map<std::string, std::vector<int>>> UnfinishedTasks(
      const std::optional<std::string>& node = std::nullopt);
  // Does nothing to a task whose state is final.
  absl::Status SetTaskState(int run, const std::vector<std::string>& nodes, v1::RunState state,
                            std::string_view error = "");

  // Also counts the trial towards its task, which is done once it has `trials_wanted`. A trial that
  // is already stored is left as it is, and the result is then false.
  absl::StatusOr<bool> AddTrial(const v1::Trial& trial, int trials_wanted);
  absl::StatusOr<std::vector<v1::Trial>> ListTrials(int run, const TrialCursor& after, int limit);
  absl::StatusOr<std::vector<v1::Trial>> LoadTrials(int run, const std::string& node, int stack_id);
  // The latest trial on each of a node's named stacks, rechecks and imports aside.
  absl::StatusOr<std::vector<v1::Trial>> LatestTrials(const std::string& node);
  // Oldest first, rechecks aside. The stacks live as long as the store.
  absl::StatusOr<std::vector<TrialSet>> History(const std::string& node);

  // Returns the nodes whose baseline the run became.
  absl::StatusOr<std::vector<std::string>> AcceptBaseline(const v1::AcceptBaselineRequest& request,
                                                          absl::Time now);

  absl::StatusOr<std::vector<v1::Baseline>> ListBaselines(const std::string& node);
  // Returns the nodes that have that baseline.
  absl::StatusOr<std::vector<std::string>> PinBaseline(const std::string& name,
                                                       const std::vector<v1::Node>& nodes,
                                                       bool pinned);

  // All or nothing. Also adds the nodes that it has never seen. No run may be empty.
  absl::StatusOr<v1::ImportRunsResponse> ImportRuns(const v1::ImportRunsRequest& request,
                                                    absl::Time now);

  // Returns its id.
  absl::StatusOr<int> AddVerdict(const v1::GateRequest& request, const v1::Verdict& verdict,
                                 absl::Time now);
  // Zero means the latest.
  absl::StatusOr<v1::GetVerdictResponse> GetVerdict(int id);
  // Unspecified if there has been no verdict.
  absl::StatusOr<v1::Outcome> LatestOutcome();

 private:
  explicit Store(Database database);

  absl::StatusOr<std::vector<v1::Run>> ReadRuns(int highest_id, int limit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<int> InsertRun(const v1::RunSpec& spec, const std::string& key, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<bool> InsertTrial(const v1::Trial& trial, int trials_wanted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::ImportedRun> ImportRun(const v1::Results& run, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<int> InternStack(const v1::Stack& stack) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<const v1::Stack*> StackById(int id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Mutex mutex_;
  Database database_ ABSL_GUARDED_BY(mutex_);
  std::map<int, v1::Stack> stacks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_STORE_H_
