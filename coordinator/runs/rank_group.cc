#include "coordinator/runs/rank_group.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/median.h"
#include "common/base/timestamps.h"
#include "common/model/rank_results.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

using Groups = std::vector<std::vector<std::string>>;

PairResult PairResultOf(const v1::Trial& trial) {
  PairResult result = {.round = trial.number(),
                       .nodes = {trial.node(), trial.ranks().rbegin()->node()}};
  if (!trial.measurements().empty() && trial.measurements(0).status() == v1::STATUS_OK) {
    result.seconds = Median(trial.measurements(0).samples());
  }
  return result;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RankGroup>> RankGroup::Load(Store& store, Host& host,
                                                           Store::TaskRecord task,
                                                           v1::Assignment assignment) {
  ASSIGN_OR_RETURN(const std::vector<v1::Task> tasks, store.TasksOfGroup(task.run, task.group));
  auto group = absl::WrapUnique(new RankGroup(store, host, std::move(task), std::move(assignment)));
  for (const v1::Task& member : tasks) {
    group->all_nodes_.push_back(member.node());
    if (member.state() < v1::RUN_STATE_DONE) group->members_.insert(member.node());
  }
  if (group->searches_links()) {
    RETURN_IF_ERROR(group->LoadPairResults());
  }
  return group;
}

RankGroup::RankGroup(Store& store, Host& host, Store::TaskRecord task, v1::Assignment assignment)
    : store_(store),
      host_(host),
      task_(std::move(task)),
      assignment_(std::move(assignment)),
      round_(task_.trials_done + 1) {}

RankGroup::~RankGroup() {
  while (!at_work_.empty()) Release(*std::shared_ptr(at_work_.begin()->second));
}

bool RankGroup::searches_links() const { return task_.spec.suite() == kLinksSuite; }

absl::Status RankGroup::LoadPairResults() {
  return store_.ReadRun(task_.run, [this](const v1::Trial& trial) {
    if (!std::ranges::binary_search(all_nodes_, trial.node())) return;
    const PairResult& result = pair_results_.emplace_back(PairResultOf(trial));
    if (result.round == round_) measured_.insert({result.nodes.first, result.nodes.second});
  });
}

absl::Status RankGroup::Offer(const std::string& node) {
  Withdraw(node);
  waiting_.insert(node);
  return waiting_.size() < members_.size() ? absl::OkStatus() : Advance();
}

void RankGroup::Withdraw(const std::string& node) {
  waiting_.erase(node);
  if (at_work_.contains(node)) Release(*std::shared_ptr(at_work_.at(node)));
}

std::vector<std::string> RankGroup::Dismiss(const std::string& node) {
  Withdraw(node);
  members_.erase(node);
  if (searches_links()) return {};
  const std::set<std::string> others = std::exchange(members_, {});
  return {others.begin(), others.end()};
}

absl::Status RankGroup::Advance() {
  while (!finished() && at_work_.empty()) {
    const Groups planned = GroupsOfRound();
    const Groups groups = Unmeasured(planned);
    if (!groups.empty())
      return waiting_.size() < members_.size() ? absl::OkStatus() : StartTrials(groups);
    RETURN_IF_ERROR(FinishSearchRound(planned.empty()));
  }
  return absl::OkStatus();
}

Groups RankGroup::GroupsOfRound() const {
  const std::vector<std::string> members(members_.begin(), members_.end());
  if (!searches_links()) return {members};
  std::vector<NodePair> pairs;
  if (task_.spec.exhaustive()) {
    pairs = PlanExhaustiveRound(all_nodes_, round_);
  } else {
    std::vector<PairResult> earlier = pair_results_;
    std::erase_if(earlier, [this](const PairResult& result) { return result.round >= round_; });
    pairs = PlanSearchRound(members, earlier, round_);
  }
  Groups groups;
  for (const auto& [a, b] : pairs) groups.push_back({a, b});
  return groups;
}

Groups RankGroup::Unmeasured(Groups groups) const {
  std::erase_if(groups, [this](const std::vector<std::string>& group) {
    return std::ranges::any_of(group, [this](const std::string& node) {
      return measured_.contains(node) || !members_.contains(node);
    });
  });
  return groups;
}

absl::Status RankGroup::FinishSearchRound(bool was_empty) {
  Store::RoundEnd end = {.group = task_.group, .rounds_done = round_ - (was_empty ? 1 : 0)};
  if (was_empty || round_ >= task_.spec.trials()) {
    end.state = v1::RUN_STATE_DONE;
    end.links = JudgeLinks(std::vector(members_.begin(), members_.end()), pair_results_);
  }
  RETURN_IF_ERROR(store_.FinishRound(task_.run, end));
  OnRoundStored(end);
  return absl::OkStatus();
}

Store::RoundEnd RankGroup::EndOfPlainRound(const v1::Trial& trial) const {
  Store::RoundEnd end = {.group = task_.group, .rounds_done = round_};
  const auto& results = trial.measurements();
  if (round_ >= task_.spec.trials()) {
    end.state = v1::RUN_STATE_DONE;
  } else if (!results.empty() && BreaksTheGroup(results.rbegin()->status())) {
    // The failure is on record, and each further trial could cost another time-out.
    end.state = v1::RUN_STATE_INCOMPLETE;
    end.error = results.rbegin()->message();
  }
  return end;
}

void RankGroup::OnRoundStored(const Store::RoundEnd& end) {
  ++round_;
  measured_.clear();
  if (end.state == v1::RUN_STATE_RUNNING) return;
  for (const std::string& node : std::exchange(members_, {})) host_.OnProgress(node);
}

absl::Status RankGroup::StartTrials(const Groups& groups) {
  RETURN_IF_ERROR(
      store_.SetTaskState(task_.run, {members_.begin(), members_.end()}, v1::RUN_STATE_RUNNING));
  for (const std::vector<std::string>& group : groups) {
    const auto trial = std::make_shared<GroupTrial>(group);
    for (const std::string& node : group) {
      v1::Assignment assignment = assignment_;
      assignment.add_trials(round_);
      assignment.set_group_key(trial->key());
      assignment.set_leads(node == group.front());
      waiting_.erase(node);
      at_work_[node] = trial;
      host_.Assign(node, std::move(assignment));
    }
  }
  return absl::OkStatus();
}

std::shared_ptr<GroupTrial> RankGroup::TrialOf(const std::string& node,
                                               const std::string& key) const {
  const auto trial = at_work_.find(node);
  return trial != at_work_.end() && trial->second->key() == key ? trial->second : nullptr;
}

absl::Status RankGroup::OnGroupReady(const std::string& node, const v1::GroupReady& ready) {
  const std::shared_ptr<GroupTrial> trial = TrialOf(node, ready.group_key());
  if (trial == nullptr) return absl::OkStatus();
  const absl::StatusOr<std::vector<v1::GroupStart>> starts = trial->OnReady(node, ready);
  if (!starts.ok()) return Fail(starts.status().message());
  for (size_t i = 0; i < starts->size(); ++i) {
    v1::AttachResponse message;
    *message.mutable_group_start() = (*starts)[i];
    host_.Send(trial->nodes()[i], std::move(message));
  }
  return absl::OkStatus();
}

absl::Status RankGroup::OnGroupReport(const std::string& node, const v1::GroupReport& report) {
  const std::shared_ptr<GroupTrial> trial = TrialOf(node, report.group_key());
  if (trial == nullptr) return absl::OkStatus();
  const absl::StatusOr<std::optional<v1::Trial>> outcome = trial->OnReport(node, report.trial());
  if (!outcome.ok()) return Fail(outcome.status().message());
  const std::optional<v1::Trial>& combined = *outcome;
  if (!combined) return absl::OkStatus();
  Release(*trial);
  return Record(*combined, trial->nodes());
}

absl::Status RankGroup::Record(v1::Trial trial, const std::vector<std::string>& nodes) {
  trial.set_run(task_.run);
  trial.set_number(round_);
  *trial.mutable_start_time() = ToTimestamp(host_.Now());
  // A round of "links" has many trials, and Load finds those that are stored.
  const auto end = searches_links() ? std::nullopt : std::optional(EndOfPlainRound(trial));
  RETURN_IF_ERROR(store_.AddGroupTrial(trial, nodes, end));
  for (const std::string& node : nodes) host_.OnProgress(node);
  if (end) {
    OnRoundStored(*end);
  } else {
    measured_.insert(nodes.begin(), nodes.end());
    pair_results_.push_back(PairResultOf(trial));
  }
  return Advance();
}

absl::Status RankGroup::Fail(std::string_view reason) {
  const std::set<std::string> members = std::exchange(members_, {});
  return store_.SetTaskState(task_.run, {members.begin(), members.end()}, v1::RUN_STATE_INCOMPLETE,
                             reason);
}

void RankGroup::Release(const GroupTrial& trial) {
  v1::AttachResponse message;
  message.mutable_cancellation()->set_run_key(task_.run_key);
  for (const std::string& node : trial.nodes()) {
    at_work_.erase(node);
    host_.Send(node, message);
  }
}

}  // namespace gpugate
