#include "coordinator/verdicts/evidence_loader.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/base/free_memory.h"
#include "common/base/parallel.h"
#include "common/base/phrases.h"
#include "common/base/timestamps.h"
#include "common/model/limits.h"
#include "common/model/suites.h"
#include "coordinator/verdicts/node_report.h"
#include "gate/faults.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

// Fewer than the store has readers, so that a gate leaves some for others. They may be more than
// the cores, since they also wait for the disk.
constexpr size_t kReadingThreads = 4;

}  // namespace

struct EvidenceLoader::NodeRuns {
  std::vector<TrialSet> history;
  std::vector<RunChoice> choices;  // They point into the history.
  std::map<std::string, Sides> stacks;
  std::set<int> baseline_runs;
  std::set<int> candidate_runs;
  std::optional<Store::TaskRecord> task;  // In the candidate, if that is one run.
};

EvidenceLoader::EvidenceLoader(const v1::GateRequest& request, const Selectors& selectors,
                               Store& store, Options options)
    : request_(request), selectors_(selectors), store_(store), options_(options) {}

absl::Status EvidenceLoader::Load(const GateScope& scope, const Registry& registry) {
  evidence_.other_machines = scope.other_machines;
  // Reading is half of a large gate's time. It goes in batches, since a node's history is long.
  constexpr size_t kNodesAtOnce = 128;
  if (scope.nodes.size() > kNodesAtOnce) ReturnFreeMemory();
  for (size_t first = 0; first < scope.nodes.size(); first += kNodesAtOnce) {
    std::vector<absl::StatusOr<NodeRuns>> batch(std::min(kNodesAtOnce, scope.nodes.size() - first));
    ForEachOnThreads(batch.size(), kReadingThreads,
                     [&](size_t i) { batch[i] = ReadNode(scope.nodes[first + i].name()); });
    for (size_t i = 0; i < batch.size(); ++i) {
      const v1::Node& node = scope.nodes[first + i];
      RETURN_IF_ERROR(batch[i].status());
      RETURN_IF_ERROR(AddNode(node, *batch[i], scope.asked_for.contains(node.name())));
    }
  }
  if (!request_.peer_runs().empty()) {
    RETURN_IF_ERROR(AddPeerRuns());
  } else if (options_.use_peers && HasGpuWithoutBaseline()) {
    RETURN_IF_ERROR(AddPeers(scope.nodes, registry));
  }
  RETURN_IF_ERROR(AddControls());
  RETURN_IF_ERROR(AddEarlierWaves());
  SayCaveats();
  return absl::OkStatus();
}

absl::StatusOr<EvidenceLoader::NodeRuns> EvidenceLoader::ReadNode(const std::string& node) const {
  NodeRuns runs;
  // Before its trials, so that a task that is done has all of them.
  if (const std::optional<int> run = selectors_.candidate.OnlyRun()) {
    ASSIGN_OR_RETURN(runs.task, store_.GetTask(*run, node));
  }
  ASSIGN_OR_RETURN(runs.history, store_.History(node, /*with_rechecks=*/true));
  ASSIGN_OR_RETURN(runs.choices,
                   SelectRuns(runs.history, selectors_.baseline, selectors_.candidate));
  for (RunChoice& choice : runs.choices) {
    if (!request_.peer_runs().empty()) choice.baseline.clear();
    if (!options_.use_other_suites) {
      std::erase_if(choice.baseline, [&](const TrialSet* set) {
        return std::ranges::count(choice.candidate, set->suite, &TrialSet::suite) == 0;
      });
    }
    const auto entry = runs.stacks.try_emplace(
        choice.stack, Sides{.baseline = Side(&series_memory_), .candidate = Side(&series_memory_)});
    Sides& sides = entry.first->second;
    RETURN_IF_ERROR(Read(choice.baseline, sides.baseline, runs.baseline_runs));
    RETURN_IF_ERROR(Read(choice.candidate, sides.candidate, runs.candidate_runs));
  }
  return runs;
}

absl::Status EvidenceLoader::AddNode(const v1::Node& node, NodeRuns& runs, bool asked_for) {
  const std::vector<TrialSet>& history = runs.history;
  if (asked_for || !runs.choices.empty()) evidence_.expected_nodes.insert(node.name());
  baseline_runs_.merge(runs.baseline_runs);
  candidate_runs_.merge(runs.candidate_runs);
  for (auto& [stack, sides] : runs.stacks) {
    evidence_.stacks[stack].baseline.Merge(std::move(sides.baseline));
    evidence_.stacks[stack].candidate.Merge(std::move(sides.candidate));
  }
  for (const RunChoice& choice : runs.choices) {
    if (choice.candidate.empty()) continue;
    RETURN_IF_ERROR(AddCandidate(node, choice, history));
    RETURN_IF_ERROR(AddFirstBaseline(choice, history));
  }
  if (!request_.policy().floors().empty()) {
    RETURN_IF_ERROR(AddOtherBenchmarks(history));
  }
  const std::optional<Store::TaskRecord>& task = runs.task;
  if (!task) return absl::OkStatus();
  evidence_.only_benchmarks.assign(task->spec.benchmarks().begin(), task->spec.benchmarks().end());
  evidence_.only_first_gpus = task->spec.gpus_per_node() > 0;
  return task->state == v1::RUN_STATE_DONE ? absl::OkStatus()
                                           : AddUnfinished(task->run, node.name());
}

absl::Status EvidenceLoader::AddCandidate(const v1::Node& node, const RunChoice& choice,
                                          const std::vector<TrialSet>& history) {
  Sides& sides = evidence_.stacks[choice.stack];
  const TrialSet& latest = latest_[{choice.stack, node.name()}] = *choice.candidate.back();
  RETURN_IF_ERROR(AddRechecks(latest, history, sides));
  RETURN_IF_ERROR(AddRemembered(choice, history, sides));
  for (const TrialSet* set : choice.candidate) suites_.insert(set->suite);
  if (!selectors_.candidate.OnlyRun()) {
    other_suites_.insert(choice.other_suites.begin(), choice.other_suites.end());
    for (const TrialSet* set : UnfinishedRuns(choice.candidate))
      RETURN_IF_ERROR(AddUnfinished(set->run, node.name()));
  }
  if (latest.suite != kImportedSuite) evidence_.measurable_nodes.insert(node.name());

  if (!selectors_.IsAboutThePresent()) return absl::OkStatus();
  if (!node.has_last_seen_time()) {
    imported_nodes_.insert(node.name());
    return absl::OkStatus();
  }
  const bool both_have_settings =
      HasOwnSettings(latest.suite) &&
      std::ranges::count(choice.baseline, latest.suite, &TrialSet::suite) > 0;
  return ReadNodeReport(node, latest, both_have_settings, store_, evidence_.reports[node.name()]);
}

absl::Status EvidenceLoader::AddFirstBaseline(const RunChoice& choice,
                                              const std::vector<TrialSet>& history) {
  // The total is only reported, so a few trials will do.
  constexpr int kTrials = 5;
  const std::optional<std::string> name = selectors_.baseline.BaselineName();
  if (!name) return absl::OkStatus();
  Side& side = evidence_.stacks[choice.stack].first_baseline;
  for (const TrialSet& set : history) {
    if (std::ranges::count(set.first_baselines, *name) == 0 ||
        std::ranges::count(choice.baseline, &set) > 0 ||
        std::ranges::count(choice.baseline, set.suite, &TrialSet::suite) == 0)
      continue;
    RETURN_IF_ERROR(store_.AddToSide(set, kTrials, side));
  }
  return absl::OkStatus();
}

// Most runs have none, which one query shows for all of their nodes.
absl::StatusOr<std::vector<int>> EvidenceLoader::RechecksOf(const TrialSet& set) {
  if (!has_rechecks_.contains(set.run)) {
    ASSIGN_OR_RETURN(const std::vector<int> all, store_.RechecksOf(set.run));
    has_rechecks_[set.run] = !all.empty();
  }
  return has_rechecks_[set.run] ? store_.RechecksOf(set.run, set.node) : std::vector<int>();
}

// A node's first recheck is its first look, whichever run that was and whoever asked for it, so
// that asking again buys no fresh looks. One that it did not finish, or made on another stack,
// settles nothing.
absl::Status EvidenceLoader::AddRechecks(const TrialSet& candidate,
                                         const std::vector<TrialSet>& history, Sides& sides) {
  ASSIGN_OR_RETURN(const std::vector<int> stored, RechecksOf(candidate));
  std::set<int> runs(stored.begin(), stored.end());
  runs.insert(request_.rechecks().begin(), request_.rechecks().end());
  const std::string& stack = candidate.stack->name();
  size_t look = 0;
  for (const int run : runs) {
    ASSIGN_OR_RETURN(const auto task, store_.GetTask(run, candidate.node));
    if (!task || (!stack.empty() && task->spec.stack() != stack && task->spec.against() != stack))
      continue;
    ++looks_[{stack, candidate.node}];
    rechecks_.insert(run);
    if (task->state < v1::RUN_STATE_DONE) measuring_.insert(run);
    for (const TrialSet& set : std::ranges::equal_range(history, run, {}, &TrialSet::run)) {
      if (set.stack->name() != stack && !task->spec.against().empty()) {
        RETURN_IF_ERROR(Read({&set}, sides.recheck_partners, baseline_runs_));
      }
      if (set.stack_id != candidate.stack_id) continue;
      // One that a person or a job cut short must not stand in the way of every later look.
      if (!set.finished && task->state != v1::RUN_STATE_CANCELLED) {
        RETURN_IF_ERROR(AddUnfinished(run, set.node));
      }
      if (look == sides.rechecks.size()) sides.rechecks.emplace_back();
      RETURN_IF_ERROR(Read({&set}, sides.rechecks[look++], candidate_runs_));
    }
  }
  return absl::OkStatus();
}

absl::Status EvidenceLoader::AddRemembered(const RunChoice& choice,
                                           const std::vector<TrialSet>& history, Sides& sides) {
  const TrialSet& latest = *choice.candidate.back();
  const auto baseline = sides.baseline.nodes().find(latest.node);
  const int gpus =
      baseline == sides.baseline.nodes().end() ? 0 : static_cast<int>(baseline->second.gpus.size());
  for (const TrialSet* set : RunsToRemember(history, choice, selectors_.candidate, gpus)) {
    if (rechecks_.contains(set->run)) continue;
    if (!selectors_.Remembers()) {
      passed_over_faults_.insert(absl::StrCat("run ", set->run));
      continue;
    }
    RETURN_IF_ERROR(store_.ReadTrials(*set, 0, [&](v1::Trial trial) {
      KeepStandingFaults(*latest.stack, trial);
      sides.remembered.Add(trial);
    }));
  }
  for (const TrialSet& set : history) {
    if (!set.dismissal.empty() && set.stack_id == latest.stack_id)
      dismissals_.insert(absl::StrCat("run ", set.run, " (", set.dismissal, ")"));
  }
  return absl::OkStatus();
}

absl::Status EvidenceLoader::AddUnfinished(int run, const std::string& node) {
  ASSIGN_OR_RETURN(const auto task, store_.GetTask(run, node));
  if (!task) return absl::OkStatus();
  const char* state = task->state < v1::RUN_STATE_DONE ? "is still going" : "stopped";
  if (task->state == v1::RUN_STATE_CANCELLED) state = "was cancelled";
  evidence_.unfinished_runs.push_back(
      {.node = node,
       .run = run,
       .how_far =
           absl::StrFormat("it %s after %d of %d trials%s", state, task->trials_done,
                           task->spec.trials(), task->error.empty() ? "" : ": " + task->error)});
  return absl::OkStatus();
}

absl::Status EvidenceLoader::AddOtherBenchmarks(const std::vector<TrialSet>& history) {
  for (const TrialSet& set : history | std::views::reverse) {
    if (set.recheck || suites_.contains(set.suite) || !sampled_suites_.insert(set.suite).second)
      continue;
    RETURN_IF_ERROR(store_.ReadTrials(set, 1, [&](const v1::Trial& trial) {
      for (const v1::Measurement& measurement : trial.measurements())
        evidence_.other_benchmarks.insert(measurement.benchmark().name());
    }));
  }
  return absl::OkStatus();
}

// Enough nodes of each model that is being judged to know its spread, whatever the fleet's size.
absl::Status EvidenceLoader::AddPeers(const std::vector<v1::Node>& judged,
                                      const Registry& registry) {
  constexpr int kMostPeers = 64;
  const auto model_of = [](const v1::Node& node) {
    return node.inventory().gpus().empty() ? "" : node.inventory().gpus(0).model();
  };
  std::map<std::string, std::vector<std::string>> others;  // By model; "" if it is unknown.
  registry.ForEach([&](const Registry::Member& member) {
    if (std::ranges::binary_search(judged, member.node.name(), {}, &v1::Node::name)) return;
    others[model_of(member.node)].push_back(member.node.name());
  });
  std::set<std::string> models = {""};
  bool unknown = false;
  for (const v1::Node& node : judged) {
    unknown |= node.inventory().gpus().empty();
    for (const v1::Gpu& gpu : node.inventory().gpus()) models.insert(gpu.model());
  }
  for (const auto& [model, nodes] : others) {
    if (!unknown && !models.contains(model)) continue;
    int peers = 0;
    for (auto node = nodes.begin(); node != nodes.end() && peers < kMostPeers; ++node) {
      ASSIGN_OR_RETURN(const bool added, AddPeer(*node));
      peers += added ? 1 : 0;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> EvidenceLoader::AddPeer(const std::string& node) {
  ASSIGN_OR_RETURN(std::vector<TrialSet> history, store_.History(node));
  std::erase_if(history, [this](const TrialSet& set) { return !selectors_.baseline.Matches(set); });
  const auto is_other_suite = [this](const TrialSet& set) { return !suites_.contains(set.suite); };
  if (!options_.use_other_suites || !std::ranges::all_of(history, is_other_suite))
    std::erase_if(history, is_other_suite);
  ASSIGN_OR_RETURN(const std::vector<RunChoice> choices,
                   SelectRuns(history, selectors_.baseline, selectors_.baseline));
  for (const RunChoice& choice : choices) {
    for (auto& [stack, sides] : evidence_.stacks) {
      if (stack != choice.stack && choices.size() > 1) continue;
      RETURN_IF_ERROR(Read(choice.baseline, sides.baseline, baseline_runs_));
    }
  }
  return !choices.empty();
}

// Under other names, so that a group of which a judged node was once a part is one more peer, and
// not something that the candidate owes.
absl::Status EvidenceLoader::AddPeerRuns() {
  for (auto& [stack, sides] : evidence_.stacks) {
    for (const int run : request_.peer_runs()) {
      RETURN_IF_ERROR(store_.ReadRun(run, [&](v1::Trial trial) {
        const std::string suffix = absl::StrCat(" in run ", run);
        trial.mutable_node()->append(suffix);
        for (v1::Rank& rank : *trial.mutable_ranks()) rank.mutable_node()->append(suffix);
        DropFaults(trial);
        sides.baseline.Add(trial);
        baseline_runs_.insert(run);
      }));
    }
  }
  evidence_.caveats.push_back(
      MakeRemark("new_pair",
                 "Nodes that had no partner left were paired anew, and held to other pairs of "
                 "their kind with twice the tolerance."));
  return absl::OkStatus();
}

absl::Status EvidenceLoader::AddControls() {
  if (!request_.has_controls()) return absl::OkStatus();
  const v1::Controls& runs = request_.controls();
  // Each run is of one stack, but a node may have changed it halfway.
  const auto read = [this](int run, Side& side) {
    return store_.ReadRun(run, [&](const v1::Trial& trial) {
      const auto known = side.nodes().find(trial.node());
      if (known != side.nodes().end() && Digest(known->second.stack) != Digest(trial.stack()))
        side.Forget(trial.node());
      if (evidence_.expected_nodes.contains(trial.node())) return;
      side.Add(trial);
      control_runs_.insert(run);
    });
  };
  ASSIGN_OR_RETURN(const std::vector<int> rechecks, store_.RechecksOf(runs.candidate_run()));
  for (auto& [stack, sides] : evidence_.stacks) {
    ControlSides& controls = sides.controls.emplace();
    RETURN_IF_ERROR(read(runs.baseline_run(), controls.baseline));
    RETURN_IF_ERROR(read(runs.candidate_run(), controls.candidate));
    for (const int id : rechecks) {
      const absl::StatusOr<v1::Run> run = store_.GetRun(id);
      if (run.ok() && run->state() < v1::RUN_STATE_DONE) measuring_.insert(id);
      rechecks_.insert(id);
      RETURN_IF_ERROR(read(id, controls.rechecks[id]));
    }
  }
  return absl::OkStatus();
}

absl::Status EvidenceLoader::AddEarlierWaves() {
  constexpr size_t kMostWaves = 100;
  const std::set<int> ids(request_.earlier_verdicts().begin(), request_.earlier_verdicts().end());
  RETURN_IF_ERROR(CheckLimit(ids.size(), kMostWaves, "earlier verdicts"));
  for (const int id : ids) {
    v1::GetVerdictRequest request;
    request.set_id(id);
    ASSIGN_OR_RETURN(const v1::GetVerdictResponse stored, store_.GetVerdict(request));
    for (const v1::Comparison& comparison : stored.verdict().comparisons()) {
      if (!comparison.control_slowdowns().empty()) evidence_.earlier_waves.push_back(comparison);
    }
  }
  return absl::OkStatus();
}

absl::Status EvidenceLoader::Read(const Sets& sets, Side& side, std::set<int>& runs) const {
  for (const TrialSet* set : sets) {
    runs.insert(set->run);
    if (set->dismissal.empty()) {
      RETURN_IF_ERROR(store_.AddToSide(*set, 0, side));
      continue;
    }
    RETURN_IF_ERROR(store_.ReadTrials(*set, 0, [&](v1::Trial trial) {
      DropFaults(trial);
      side.Add(trial);
    }));
    side.ExcuseAbsences(set->node, set->run);
  }
  return absl::OkStatus();
}

bool EvidenceLoader::HasGpuWithoutBaseline() const {
  return std::ranges::any_of(evidence_.stacks, [](const auto& entry) {
    const Sides& sides = entry.second;
    return std::ranges::any_of(sides.candidate.places(), [&](const auto& place) {
      return !place.first.gpus.empty() && !sides.baseline.places().contains(place.first);
    });
  });
}

void EvidenceLoader::SayCaveats() {
  const auto say = [&](std::string_view kind, std::string_view lead,
                       const std::set<std::string>& names) {
    if (!names.empty())
      evidence_.caveats.push_back(MakeRemark(kind, absl::StrCat(lead, FormatSome(names), ".")));
  };
  say("dismissed", "A person has set aside the faults of ", dismissals_);
  say("other_suites",
      "Not compared, since only one side has them or they had settings of their own: runs of ",
      other_suites_);
  say("only_imports",
      "Known only from imports, so nothing shows what they run now: ", imported_nodes_);
  say("other_faults",
      "Other runs on this stack had faults, which a gate between two named runs leaves out: ",
      passed_over_faults_);
  // Schedules and rollouts name the nodes of the run that they have just made.
  if (!request_.nodes().empty() && !selectors_.candidate.Uses("run")) {
    say("chosen_nodes", "This is about the nodes that you chose, and their baseline alone: ",
        evidence_.expected_nodes);
  }
  // Whoever records first baselines judges a run the moment that it ends.
  if (!selectors_.IsAboutThePresent() && !request_.record_first_baseline() &&
      request_.peer_runs().empty()) {
    evidence_.caveats.push_back(MakeRemark(
        "named_runs",
        "This is about the runs that were named alone, and not about what the nodes run now."));
  }
}

void EvidenceLoader::NameRuns(v1::Verdict& verdict) const {
  verdict.mutable_baseline_runs()->Assign(baseline_runs_.begin(), baseline_runs_.end());
  verdict.mutable_candidate_runs()->Assign(candidate_runs_.begin(), candidate_runs_.end());
  verdict.mutable_control_runs()->Assign(control_runs_.begin(), control_runs_.end());
  absl::Time oldest = absl::InfiniteFuture();
  for (const auto& [stack, sides] : evidence_.stacks) {
    for (const auto& [name, node] : sides.baseline.nodes()) {
      // A file may give no time.
      if (node.time > absl::UnixEpoch()) oldest = std::min(oldest, node.time);
    }
  }
  if (oldest < absl::InfiniteFuture()) *verdict.mutable_baseline_time() = ToTimestamp(oldest);
}

int EvidenceLoader::RunOf(const v1::Subject& subject) const {
  const auto set = latest_.find({subject.stack(), subject.node()});
  return set == latest_.end() || set->second.suite == kImportedSuite ? 0 : set->second.run;
}

int EvidenceLoader::LooksOf(const v1::Subject& subject) const {
  const auto looks = looks_.find({subject.stack(), subject.node()});
  return looks == looks_.end() ? 0 : looks->second;
}

std::set<std::string> EvidenceLoader::NodesOf(const v1::Subject& subject) const {
  std::set<std::string> nodes = {subject.node()};
  const Place place = {subject.node(), {subject.gpus().begin(), subject.gpus().end()}};
  for (const v1::Rank& rank :
       evidence_.stacks.at(subject.stack()).candidate.places().at(place).ranks)
    nodes.insert(rank.node());
  return nodes;
}

std::vector<TrialSet> EvidenceLoader::FailedBy(const v1::Verdict& verdict) const {
  using Names = absl::flat_hash_set<std::pair<std::string_view, std::string_view>>;
  Names failed;  // By stack and node.
  Names models;  // By stack and model.
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (comparison.assessment() != v1::ASSESSMENT_REGRESSED) continue;
    const v1::Subject& subject = comparison.subject();
    if (subject.node().empty()) models.emplace(subject.stack(), subject.model());
    failed.emplace(subject.stack(), subject.node());
  }
  for (const auto& [stack, sides] : evidence_.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      if (models.contains(Names::value_type(stack, results.model)))
        failed.emplace(stack, place.node);
    }
  }
  for (const v1::Remark& failure : verdict.failures()) {
    // One that names its runs is remembered through them.
    if (failure.runs().empty()) failed.emplace(failure.subject().stack(), failure.subject().node());
  }
  std::vector<TrialSet> sets;
  for (const auto& [key, set] : latest_) {
    if (failed.contains(Names::value_type(key))) sets.push_back(set);
  }
  return sets;
}

}  // namespace gpugate
