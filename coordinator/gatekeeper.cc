#include "coordinator/gatekeeper.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "coordinator/gate/judge.h"
#include "coordinator/run_selection.h"

namespace gpugate {
namespace {

// Turns a request into Evidence, one node at a time, so that only one node's trials are in memory.
class Gatherer {
 public:
  Gatherer(const v1::GateRequest& request, TrialSelector baseline, TrialSelector candidate,
           Store& store)
      : request_(request),
        baseline_(std::move(baseline)),
        candidate_(std::move(candidate)),
        store_(store) {}

  // `expected` says whether the node must have a candidate even if it has no baseline.
  absl::Status AddNode(const std::string& node, bool expected) {
    ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store_.History(node));
    ASSIGN_OR_RETURN(const std::vector<Matchup> matchups,
                     SelectRuns(history, baseline_, candidate_));
    if (expected || !matchups.empty()) evidence_.expected_nodes.insert(node);
    for (const Matchup& matchup : matchups) {
      Sides& sides = evidence_.stacks[matchup.stack];
      RETURN_IF_ERROR(Load(matchup.baseline, sides.baseline, baseline_runs_));
      RETURN_IF_ERROR(Load(matchup.candidate, sides.candidate, candidate_runs_));
      if (matchup.candidate.empty()) continue;
      const TrialSet& latest = *matchup.candidate.back();
      suites_[{matchup.stack, node}] = latest.suite;
      sides.rechecks.resize(request_.rechecks_size());
      RETURN_IF_ERROR(LoadRechecks(latest, sides.rechecks));
    }
    return absl::OkStatus();
  }

  // Adds only the baseline of a node that is not being judged, to stand for its GPU model.
  absl::Status AddPeer(const std::string& node) {
    ASSIGN_OR_RETURN(std::vector<TrialSet> history, store_.History(node));
    std::erase_if(history, [this](const TrialSet& set) { return !baseline_.Matches(set); });
    ASSIGN_OR_RETURN(const std::vector<Matchup> matchups,
                     SelectRuns(history, baseline_, baseline_));
    for (const Matchup& matchup : matchups) {
      for (auto& [stack, sides] : evidence_.stacks) {
        if (stack != matchup.stack && matchups.size() > 1) continue;
        RETURN_IF_ERROR(Load(matchup.baseline, sides.baseline, baseline_runs_));
      }
    }
    return absl::OkStatus();
  }

  bool HasGpuWithoutBaseline() const {
    return std::ranges::any_of(evidence_.stacks, [](const auto& entry) {
      const Sides& sides = entry.second;
      return std::ranges::any_of(sides.candidate.places(), [&](const auto& place) {
        return !place.first.gpus.empty() && !sides.baseline.places().contains(place.first);
      });
    });
  }

  void NameRuns(v1::Verdict& verdict) const {
    verdict.mutable_baseline_runs()->Assign(baseline_runs_.begin(), baseline_runs_.end());
    verdict.mutable_candidate_runs()->Assign(candidate_runs_.begin(), candidate_runs_.end());
    verdict.mutable_candidate_runs()->MergeFrom(request_.rechecks());
  }

  const Evidence& evidence() const { return evidence_; }
  const std::string& SuiteOf(const v1::Subject& subject) const {
    return suites_.at({subject.stack(), subject.node()});
  }

 private:
  absl::Status Load(int run, const TrialSet& like, Side& side) {
    ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials,
                     store_.LoadTrials(run, like.node, like.stack_id));
    for (const v1::Trial& trial : trials) side.Add(trial);
    return absl::OkStatus();
  }

  absl::Status Load(const std::vector<const TrialSet*>& sets, Side& side, std::set<int>& runs) {
    for (const TrialSet* set : sets) {
      RETURN_IF_ERROR(Load(set->run, *set, side));
      runs.insert(set->run);
    }
    return absl::OkStatus();
  }

  // A node's first recheck is its first look, whichever run that was.
  absl::Status LoadRechecks(const TrialSet& candidate, std::vector<Side>& looks) {
    auto look = looks.begin();
    for (const int run : request_.rechecks()) {
      RETURN_IF_ERROR(Load(run, candidate, *look));
      if (look->nodes().contains(candidate.node)) ++look;
    }
    return absl::OkStatus();
  }

  const v1::GateRequest& request_;
  const TrialSelector baseline_;
  const TrialSelector candidate_;
  Store& store_;
  Evidence evidence_;
  std::set<int> baseline_runs_;
  std::set<int> candidate_runs_;
  std::map<std::pair<std::string, std::string>, std::string> suites_;  // By stack and node.
};

// A tolerance that is not a number would let everything through.
absl::Status CheckPolicy(const v1::Policy& policy) {
  const auto sound = [](double fraction) { return std::isfinite(fraction) && fraction >= 0; };
  if (sound(policy.default_tolerance()) && sound(policy.min_coverage()) &&
      std::ranges::all_of(policy.tolerances(), sound, &v1::ToleranceRule::tolerance) &&
      std::ranges::all_of(policy.floors(), sound, &v1::Floor::value)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the policy has a number that is negative or not finite");
}

// The nodes that may be measured again: those that are online and have looks left.
absl::StatusOr<std::set<std::string>> NodesWithBudget(const v1::GateRequest& request,
                                                      const std::vector<v1::Node>& nodes,
                                                      Store& store) {
  std::map<std::pair<std::string, std::string>, int> looks;  // By node and stack.
  std::set<std::string> spent;
  for (const int id : request.rechecks()) {
    ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(id));
    if (!run.spec().recheck() || std::ranges::count(request.rechecks(), id) > 1) {
      return absl::InvalidArgumentError(absl::StrCat("run ", id, " is not a fresh recheck"));
    }
    for (const v1::Task& task : run.tasks()) {
      if (++looks[{task.node(), run.spec().stack()}] >= kMostRechecks) spent.insert(task.node());
    }
  }
  std::set<std::string> available;
  for (const v1::Node& node : nodes) {
    if (node.online() && !spent.contains(node.name())) available.insert(node.name());
  }
  return available;
}

void PlanRechecks(const Gatherer& gatherer, const std::set<std::string>& available,
                  v1::GateResponse& response) {
  struct Wanted {
    std::set<std::string> nodes;
    std::set<std::string> benchmarks;
  };
  std::map<std::pair<std::string, std::string>, Wanted> plans;  // By stack and suite.
  for (const v1::Comparison& comparison : response.verdict().comparisons()) {
    const v1::Subject& subject = comparison.subject();
    if (comparison.assessment() != v1::ASSESSMENT_SUSPECT || !available.contains(subject.node())) {
      continue;
    }
    if (gatherer.SuiteOf(subject) == kImportedSuite) continue;
    Wanted& wanted = plans[{subject.stack(), gatherer.SuiteOf(subject)}];
    wanted.nodes.insert(subject.node());
    wanted.benchmarks.insert(comparison.benchmark().name());
  }
  for (const auto& [key, wanted] : plans) {
    v1::RunSpec& spec = *response.add_rechecks();
    spec.set_stack(key.first);
    spec.set_suite(key.second);
    spec.set_nodes(absl::StrJoin(wanted.nodes, ","));
    spec.mutable_benchmarks()->Assign(wanted.benchmarks.begin(), wanted.benchmarks.end());
    spec.set_trials(kRecheckTrials);
    spec.set_recheck(true);
  }
}

}  // namespace

absl::StatusOr<v1::GateResponse> RunGate(const v1::GateRequest& request, Store& store,
                                         const Registry& registry, absl::Time now) {
  RETURN_IF_ERROR(CheckPolicy(request.policy()));
  ASSIGN_OR_RETURN(
      const TrialSelector baseline,
      TrialSelector::Parse(request.baseline().empty() ? absl::StrCat("baseline=", kDefaultBaseline)
                                                      : request.baseline()));
  ASSIGN_OR_RETURN(const TrialSelector candidate, TrialSelector::Parse(request.candidate()));
  ASSIGN_OR_RETURN(std::vector<v1::Node> nodes, registry.Select(request.nodes()));
  if (nodes.empty() && !request.nodes().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("no node matches \"", request.nodes(), "\"; gpugate nodes lists them"));
  }
  if (const std::optional<int> id = baseline.OnlyRun()) {
    RETURN_IF_ERROR(store.GetRun(*id).status());
  }
  bool chosen = !request.nodes().empty();
  if (const std::optional<int> id = candidate.OnlyRun(); id && !chosen) {
    // Naming a run names its nodes.
    ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(*id));
    std::erase_if(nodes, [&](const v1::Node& node) {
      return !std::ranges::binary_search(run.tasks(), node.name(), {}, &v1::Task::node);
    });
    chosen = true;
  }
  ASSIGN_OR_RETURN(const std::set<std::string> available, NodesWithBudget(request, nodes, store));

  Gatherer gatherer(request, baseline, candidate, store);
  for (const v1::Node& node : nodes) RETURN_IF_ERROR(gatherer.AddNode(node.name(), chosen));
  if (gatherer.HasGpuWithoutBaseline()) {
    for (const v1::Node& node : registry.List()) {
      if (std::ranges::binary_search(nodes, node.name(), {}, &v1::Node::name)) continue;
      RETURN_IF_ERROR(gatherer.AddPeer(node.name()));
    }
  }

  v1::GateResponse response;
  *response.mutable_verdict() =
      Judge(gatherer.evidence(),
            {.rules = request.policy(), .now = now, .allow_no_gpu = request.allow_no_gpu()});
  gatherer.NameRuns(*response.mutable_verdict());
  if (response.verdict().outcome() == v1::OUTCOME_INCONCLUSIVE) {
    PlanRechecks(gatherer, available, response);
  }
  return response;
}

}  // namespace gpugate
