#ifndef GPUGATE_COORDINATOR_STORE_STORE_H_
#define GPUGATE_COORDINATOR_STORE_STORE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "common/base/period.h"
#include "common/model/packed_trial.h"
#include "common/model/selectors.h"
#include "common/model/suite_key.h"
#include "common/model/suites.h"
#include "coordinator/store/schema.h"
#include "gpugate/v1/agent_service.pb.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {
namespace v1 {
class Event;
}
class Side;

inline constexpr std::string_view kDatabaseFile = "gpugate.db";

// Who changes something, and when. It goes into the audit log together with the change.
struct Actor {
  std::string name;
  absl::Time time;
  bool is_schedule = false;
};

// Everything that the coordinator remembers, and all of its SQL. A change is on disk when its
// method returns, and changes that arrive together share one commit. Reads do not wait for one.
// Thread-safe.
class Store {
 public:
  // See OpenWithSchema for what they refuse.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& file,
                                                     const SqliteOptions& options = {});
  // It takes the leader's lock, and returns AlreadyExists if another has that.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const PostgresAddress& address);

  // For PostgreSQL. An error means that the lock or a connection is lost, after which nothing more
  // can be written. The call also shows other coordinators that this one is awake. It may hang.
  absl::Status ConfirmLeadership() ABSL_LOCKS_EXCLUDED(writer_mutex_);
  absl::Status AnnounceToOthers(std::string_view notice);

  // Why a commit has just failed, as on a full disk, if one has.
  absl::Status RecentCommitFailure() ABSL_LOCKS_EXCLUDED(mutex_);

  // Nodes: nodes.cc.

  // A node that comes without an inventory keeps the one that it has. A new one adds to the node's
  // stack history if its facts have changed, as of its last_seen_time.
  absl::Status PutNodes(const std::vector<v1::Node>& nodes);
  // One at a time, with their inventories.
  absl::Status ReadNodes(absl::FunctionRef<void(v1::Node)> use);
  absl::StatusOr<v1::Inventory> GetInventory(const std::string& node);
  // The node with the labels that it had during `run`. Nothing if they have not changed since.
  absl::StatusOr<std::optional<v1::Node>> FormerLabels(const std::string& node, int run);
  absl::Status RemoveNode(const std::string& node, const Actor& actor);
  // Oldest first.
  absl::StatusOr<std::vector<v1::StackRecord>> StackHistory(const std::string& node);

  // Returns it with its id and new revision.
  absl::StatusOr<v1::StoredRollout> SaveRollout(const v1::SaveRolloutRequest& request,
                                                const Actor& actor);
  // Newest first.
  absl::StatusOr<std::vector<v1::StoredRollout>> ListRollouts(int before_id, int limit);

  // Those that hold nodes, and the `latest` newest.
  absl::StatusOr<std::vector<v1::StoredRollout>> CurrentRollouts(int latest);

  // Webhooks' queues: events.cc. SaveRollout and AddVerdict add to them, in the same commit as the
  // change that they tell of.

  struct EventQueue {
    std::string webhook;
    int queued = 0;
    int delivered = 0;
    int dropped = 0;
  };

  // Gives each name a queue, and removes every other queue. Returns how many events those held.
  absl::StatusOr<int> SetWebhooks(const std::vector<std::string>& names);
  // Reads the webhook's oldest event, and returns its place in the queue. Zero if there is none.
  absl::StatusOr<int> NextEvent(const std::string& webhook, v1::Event& event);
  absl::Status RemoveEvent(int place, bool delivered);
  absl::StatusOr<std::vector<EventQueue>> EventQueues();

  // Runs: runs.cc.

  // One node's part of a run, with what it takes to hand it out.
  struct TaskRecord {
    int run = 0;
    std::string run_key;
    v1::RunSpec spec;  // Without its selector.
    v1::RunState state = v1::RUN_STATE_UNSPECIFIED;
    int group = 0;
    int trials_done = 0;
    std::string error;
    bool by_schedule = false;
  };
  // What a round makes of a group's unfinished tasks.
  struct RoundEnd {
    int group = 0;
    int rounds_done = 0;
    v1::RunState state = v1::RUN_STATE_RUNNING;
    std::string error;
    v1::LinkReport links;  // Added to the run's report.
  };
  // The runs that each node has yet to finish, oldest first.
  using Queues = std::map<std::string, std::vector<int>>;

  // Returns the new run's id, or that of the run that already has a `request_id`. ResourceExhausted
  // if a node's queue is full.
  absl::StatusOr<int> CreateRun(const v1::RunSpec& spec, const std::vector<v1::Task>& tasks,
                                const Actor& actor, const std::string& request_id = "");
  // Zero if there is none.
  absl::StatusOr<int> RunOfRequest(const std::string& request_id);
  // The runs whose `recheck_of` is `run`, oldest first; with a `node`, only those that it is in.
  absl::StatusOr<std::vector<int>> RechecksOf(int run, const std::string& node = "");
  absl::Status CancelRun(int id, const Actor& actor);
  // Zero means the latest that is not a recheck.
  absl::StatusOr<v1::Run> GetRun(int id);
  // Newest first. An imported run is in the `period` of its trials.
  absl::StatusOr<std::vector<v1::Run>> ListRuns(int before_id, int limit,
                                                const Period& period = {});

  absl::StatusOr<std::optional<TaskRecord>> GetTask(int run, const std::string& node);
  absl::StatusOr<std::optional<TaskRecord>> NextTask(const std::string& node);
  absl::StatusOr<Queues> UnfinishedTasks();
  // By node.
  absl::StatusOr<std::vector<v1::Task>> TasksOfGroup(int run, int group);
  // Does nothing to a task whose state is final.
  absl::Status SetTaskState(int run, const std::vector<std::string>& nodes, v1::RunState state,
                            std::string_view error = "");
  // Ends tasks that gave way to a job. One with no trials leaves no trace, nor does an empty run.
  absl::Status WithdrawTasks(int run, const std::vector<std::string>& nodes,
                             std::string_view reason);
  absl::Status FinishRound(int run, const RoundEnd& end);
  // The latest finished run of the suite "links"; nothing if there is none.
  absl::StatusOr<std::optional<v1::Run>> LatestLinksRun();

  // Trials: trials.cc.

  struct Ingested {
    std::string rejection;  // Empty if the trial is stored.
    bool is_new = false;
    bool more_wanted = false;  // The run has not been cancelled or given up.
  };
  // Where a page of trials starts: just after this one.
  struct TrialCursor {
    std::string node;
    int number = 0;
  };

  // Stores a trial that was assigned to `node`, and counts it towards its task. A trial that is
  // already stored is left as it is. One whose clock was wrong is dated `now`.
  absl::StatusOr<Ingested> AddTrial(const std::string& node, const v1::TrialReport& report,
                                    absl::Time now);
  // Its failures count against each of `nodes`. The round that it ends is in the same commit: a
  // round that was not counted is made again, and its second trial could not be stored.
  absl::Status AddGroupTrial(const v1::Trial& trial, const std::vector<std::string>& nodes,
                             const std::optional<RoundEnd>& end);
  absl::StatusOr<std::vector<int>> MissingTrials(const TaskRecord& task, const std::string& node);
  // Oldest first. The stacks live as long as the store.
  absl::StatusOr<std::vector<TrialSet>> History(const std::string& node,
                                                bool with_rechecks = false);
  // All or nothing. Also adds the nodes that it has never seen. No run may be empty.
  absl::StatusOr<v1::ImportRunsResponse> ImportRuns(const v1::ImportRunsRequest& request,
                                                    const Actor& actor);

  // Reading trials: trial_reading.cc. No `use` runs with a connection held.

  // A page of a few megabytes. Empty after the last.
  absl::StatusOr<std::vector<v1::Trial>> ListTrials(int run, const TrialCursor& after);
  // All of a run's, in the order of ListTrials.
  absl::Status ReadRun(int run, absl::FunctionRef<void(v1::Trial)> use);
  // These three give the oldest first, and only the latest `most` if that is above zero.
  absl::Status ReadTrials(const TrialSet& set, int most,
                          absl::FunctionRef<void(const v1::Trial&)> use);
  absl::Status ReadSummaries(const TrialSet& set, int most,
                             absl::FunctionRef<absl::Status(const TrialSummary&)> use);
  absl::Status AddToSide(const TrialSet& set, int most, Side& side);

  // Summaries: summaries.cc.

  // It is made from the trials if none is stored, which takes far longer.
  absl::StatusOr<v1::RunSummary> GetSummary(const TrialSet& set);
  // Stores those of a few finished sets, newest first. False if none was left.
  absl::StatusOr<bool> SummariseSomeRuns();
  // Drops the samples of a few sets from before `cutoff`, which keep their summaries. False if none
  // was left.
  absl::StatusOr<bool> ShrinkSomeRuns(absl::Time cutoff);

  // Baselines: baselines.cc.

  // Returns those of `chosen` whose baseline the run became. That also retires the verdicts that
  // schedules gave against the old baseline.
  absl::StatusOr<std::vector<std::string>> AcceptBaseline(const v1::AcceptBaselineRequest& request,
                                                          const std::vector<std::string>& chosen,
                                                          const Actor& actor);
  absl::StatusOr<std::vector<v1::Baseline>> ListBaselines(const std::string& node);
  // With `only_by_hand`, the nodes whose baseline in force was accepted by a person.
  absl::StatusOr<std::vector<std::string>> NodesWithBaseline(const std::string& name,
                                                             const std::string& suite,
                                                             bool only_by_hand);
  // Returns the nodes that have that baseline.
  absl::StatusOr<std::vector<std::string>> PinBaseline(const std::string& name,
                                                       const std::vector<v1::Node>& nodes,
                                                       bool pinned, const Actor& actor);

  // Verdicts: verdicts.cc.

  // Where a schedule's verdict comes from. Empty for a person's.
  struct VerdictOrigin {
    std::string schedule;
    std::string suite;
    bool routine = false;  // Retention may remove it once a later one has replaced it.
  };
  struct ScheduledVerdict {
    std::string schedule;
    absl::Time time;
    v1::Verdict verdict;
  };

  // It becomes the latest verdict of `nodes`, and marks the trials that it `failed`. Returns it
  // with its id, as its summary if the request asks for one.
  absl::StatusOr<v1::Verdict> AddVerdict(const v1::GateRequest& request, v1::Verdict verdict,
                                         const std::vector<std::string>& nodes, const Actor& actor,
                                         const VerdictOrigin& origin,
                                         const std::vector<TrialSet>& failed = {});
  absl::StatusOr<v1::GetVerdictResponse> GetVerdict(const v1::GetVerdictRequest& request);
  // Numbered from 1. Nothing after the last.
  absl::StatusOr<std::optional<v1::Verdict>> GetVerdictPart(int id, int number);
  // Newest first. An unspecified outcome means any.
  absl::Status ReadVerdicts(
      v1::Outcome outcome, const Period& period, int before_id, int limit,
      absl::FunctionRef<void(const v1::GetVerdictResponse&, bool by_schedule)> use);
  // Whether a verdict has failed the stack on any node, in a run that nobody has dismissed.
  absl::StatusOr<bool> HasFailedAnywhere(int stack_id);
  absl::Status DismissFaults(const std::map<int, std::vector<std::string>>& nodes_by_run,
                             const std::string& reason, const Actor& actor);
  // The latest that each schedule gave on the node, by schedule.
  absl::StatusOr<std::vector<ScheduledVerdict>> ScheduledVerdicts(const std::string& node);
  // As in v1::Node.
  absl::StatusOr<std::optional<v1::NodeVerdict>> VerdictOfNode(const std::string& node);
  // Of the latest gate that a person asked for. Unspecified if there has been none.
  absl::StatusOr<v1::Outcome> LatestOutcome();
  // Unspecified if there is no such verdict.
  absl::StatusOr<v1::Outcome> OutcomeOf(int verdict);
  // When each of the latest failed gates that were not a schedule's was judged, by its verdict.
  absl::StatusOr<std::map<int, absl::Time>> FailedGates(int most);

  // Live gates: live_gates.cc.

  // Returns its id, which is new if it had none. Only the latest of those that have ended are kept.
  absl::StatusOr<int> PutLiveGate(const v1::LiveGate& gate);
  absl::StatusOr<v1::LiveGate> GetLiveGate(int id);
  absl::StatusOr<std::vector<v1::LiveGate>> OpenLiveGates();

  // Schedules: schedules.cc.

  // What a schedule last did on one node.
  struct ScheduledRun {
    std::string occasion;   // The firing or the stack that it was for.
    std::vector<int> runs;  // The run, then its rechecks.
    bool open = false;      // Not yet judged.
  };
  using ScheduledRuns = std::map<std::string, ScheduledRun>;  // By node.

  // `action` is for the audit log.
  absl::Status PutSchedule(const v1::Schedule& schedule, const Actor& actor,
                           std::string_view action);
  absl::Status RemoveSchedule(const std::string& name, const Actor& actor);
  absl::StatusOr<std::vector<v1::Schedule>> ListSchedules();
  absl::Status PutScheduledRuns(const std::string& schedule, const ScheduledRuns& scheduled_runs);
  absl::StatusOr<ScheduledRuns> ListScheduledRuns(const std::string& schedule);

  // Maintenance: maintenance.cc.

  struct Stats {
    int queued_tasks = 0;
    int running_tasks = 0;
    int64_t bytes = 0;
    // Since the store was opened.
    int64_t trial_bytes = 0;  // That were added.
    int64_t commits = 0;
    int64_t failed_commits = 0;
    absl::Duration commit_time;
  };

  absl::StatusOr<Stats> GetStats();
  absl::StatusOr<v1::ListAuditResponse> ListAudit(int before_id, int limit);
  // One state of the store as a SQLite file, whichever database it is in. Other calls go on.
  absl::Status Backup(const std::filesystem::path& file, const Actor& actor);
  // Removes one run from before `cutoff`, and returns whether there was one. Never a baseline, a
  // verdict's evidence, a node's latest run, or its first fault on a stack that still stands.
  absl::StatusOr<bool> PruneOneRun(absl::Time cutoff);

 private:
  using Change = absl::FunctionRef<absl::Status(Database&)>;
  struct PendingChange;

  using OpenReader = std::function<absl::StatusOr<std::unique_ptr<Database>>()>;
  using SharedLayout = std::shared_ptr<const TrialLayout>;

  Store(std::unique_ptr<Database> writer, OpenReader open_reader);

  // All of `change`, or none of it. It may run on another caller's thread.
  absl::Status Write(Change change) ABSL_LOCKS_EXCLUDED(writer_mutex_, mutex_);
  // The queries of `read` see one state of the store.
  absl::Status Read(Change read);
  absl::Status Query(std::string_view sql, Database::Parameters parameters, Database::OnRow on_row);
  absl::StatusOr<int> QueryInt(std::string_view sql, Database::Parameters parameters = {});
  // If its connection turns out to be dead, `use` gets another, unless it `has_begun` by then.
  absl::Status WithReader(Change use, const bool& has_begun) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status NoteIfLost(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_);

  // The row of a large verdict has only its summary.
  absl::StatusOr<v1::GetVerdictResponse> GetVerdictRow(int id);
  absl::Status MakeWhole(v1::Verdict& verdict);

  absl::StatusOr<const v1::Stack*> GetStack(int id);
  absl::StatusOr<SharedLayout> GetLayout(int id);
  absl::StatusOr<SharedLayout> CacheLayout(const std::string& key,
                                           absl::FunctionRef<absl::StatusOr<std::string>()> load);
  absl::StatusOr<v1::Trial> GetTrial(int run, const std::string& node, int number);
  struct SetSummary;
  absl::StatusOr<SetSummary> Summarise(const TrialSet& set, bool with_each_trial);

  absl::Mutex writer_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  const std::unique_ptr<Database> writer_ ABSL_PT_GUARDED_BY(writer_mutex_);
  const OpenReader open_reader_;
  int writer_session_ = 0;  // PostgreSQL's number for it.

  absl::Mutex mutex_;  // Never held while the database is asked.
  std::vector<PendingChange*> pending_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Database>> idle_readers_ ABSL_GUARDED_BY(mutex_);
  int busy_readers_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status lost_ ABSL_GUARDED_BY(mutex_);
  std::map<int, v1::Stack> stacks_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, SharedLayout> layouts_ ABSL_GUARDED_BY(mutex_);  // By id, or by digest.
  Stats stats_ ABSL_GUARDED_BY(mutex_);
  absl::Status commit_failure_ ABSL_GUARDED_BY(mutex_);
  absl::Time commit_failure_time_ ABSL_GUARDED_BY(mutex_);
  std::future<void> freeing_verdict_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_STORE_STORE_H_
