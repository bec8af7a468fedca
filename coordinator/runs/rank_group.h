#ifndef GPUGATE_COORDINATOR_RUNS_RANK_GROUP_H_
#define GPUGATE_COORDINATOR_RUNS_RANK_GROUP_H_

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/runs/group_trial.h"
#include "coordinator/runs/links.h"
#include "coordinator/store/store.h"

namespace gpugate {

// The nodes of a run that are reserved together, and their rounds. In a round of a plain group they
// make one trial; in a round of "links", one for each pair. A round starts only when every member
// is idle with this run at the head of its queue. All queues are in the order of the runs' numbers,
// so no two groups can wait for each other. Whatever it has not stored it can do again, so after an
// error it is simply thrown away. Not thread-safe.
class RankGroup {
 public:
  // What a group needs of its scheduler.
  class Host {
   public:
    virtual ~Host() = default;
    virtual void Assign(const std::string& node, v1::Assignment assignment) = 0;
    virtual void Send(const std::string& node, v1::AttachResponse message) = 0;
    virtual void OnProgress(const std::string& node) = 0;
    virtual absl::Time Now() const = 0;
  };

  // `assignment` is what every member's has in common.
  static absl::StatusOr<std::unique_ptr<RankGroup>> Load(Store& store, Host& host,
                                                         Store::TaskRecord task,
                                                         v1::Assignment assignment);

  RankGroup(const RankGroup&) = delete;
  RankGroup& operator=(const RankGroup&) = delete;
  // Releases the members that are at work.
  ~RankGroup();

  bool finished() const { return members_.empty(); }
  bool IsWaiting(const std::string& node) const { return waiting_.contains(node); }

  // The node is idle, and this is its next run.
  absl::Status Offer(const std::string& node);
  // The node is gone or busy for now. The trial that it was in will be made again.
  void Withdraw(const std::string& node);
  // The node will not be back. Returns the members that cannot go on without it.
  std::vector<std::string> Dismiss(const std::string& node);
  // Goes on as far as it can, once the tasks of those that were dismissed have ended.
  absl::Status Advance();

  absl::Status OnGroupReady(const std::string& node, const v1::GroupReady& ready);
  absl::Status OnGroupReport(const std::string& node, const v1::GroupReport& report);

 private:
  RankGroup(Store& store, Host& host, Store::TaskRecord task, v1::Assignment assignment);

  bool searches_links() const;
  absl::Status LoadPairResults();
  std::vector<std::vector<std::string>> GroupsOfRound() const;
  std::vector<std::vector<std::string>> Unmeasured(
      std::vector<std::vector<std::string>> groups) const;
  absl::Status FinishSearchRound(bool was_empty);
  Store::RoundEnd EndOfPlainRound(const v1::Trial& trial) const;
  void OnRoundStored(const Store::RoundEnd& end);
  absl::Status StartTrials(const std::vector<std::vector<std::string>>& groups);
  absl::Status Record(v1::Trial trial, const std::vector<std::string>& nodes);
  absl::Status Fail(std::string_view reason);
  // Null if the message is of a trial that has been given up.
  std::shared_ptr<GroupTrial> TrialOf(const std::string& node, const std::string& key) const;
  void Release(const GroupTrial& trial);

  Store& store_;
  Host& host_;
  const Store::TaskRecord task_;
  const v1::Assignment assignment_;

  std::vector<std::string> all_nodes_;  // By name, with those that have dropped out.
  std::set<std::string> members_;
  std::set<std::string> waiting_;
  std::map<std::string, std::shared_ptr<GroupTrial>> at_work_;  // By node.
  int round_ = 0;
  std::set<std::string> measured_;  // In this round.
  std::vector<PairResult> pair_results_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RUNS_RANK_GROUP_H_
