#include "coordinator/verdicts/evidence_loader.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/model/suites.h"
#include "gate/judge.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

// Turns a request into Evidence, one node at a time, so that only one node's trials are in memory.
class EvidenceLoader {
 public:
  EvidenceLoader(const v1::GateRequest& request, TrialSelector baseline, TrialSelector candidate,
                 Store& store)
      : request_(request),
        baseline_(std::move(baseline)),
        candidate_(std::move(candidate)),
        store_(store) {}

  // `expected` says whether the node must have a candidate even if it has no baseline.
  absl::Status AddNode(const std::string& node, bool expected) {
    ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store_.History(node));
    ASSIGN_OR_RETURN(const std::vector<RunChoice> choices,
                     SelectRuns(history, baseline_, candidate_));
    if (expected || !choices.empty()) evidence_.expected_nodes.insert(node);
    for (const RunChoice& choice : choices) {
      Sides& sides = evidence_.stacks[choice.stack];
      RETURN_IF_ERROR(Load(choice.baseline, sides.baseline, baseline_runs_));
      RETURN_IF_ERROR(Load(choice.candidate, sides.candidate, candidate_runs_));
      if (choice.candidate.empty()) continue;
      const TrialSet& latest = *choice.candidate.back();
      if (latest.suite != kImportedSuite) latest_runs_[{choice.stack, node}] = latest.run;
      sides.rechecks.resize(request_.rechecks_size());
      RETURN_IF_ERROR(LoadRechecks(latest, sides.rechecks));
    }
    return absl::OkStatus();
  }

  // Adds only the baseline of a node that is not being judged, to stand for its GPU model. Returns
  // whether it had one.
  absl::StatusOr<bool> AddPeer(const std::string& node) {
    ASSIGN_OR_RETURN(std::vector<TrialSet> history, store_.History(node));
    std::erase_if(history, [this](const TrialSet& set) { return !baseline_.Matches(set); });
    ASSIGN_OR_RETURN(const std::vector<RunChoice> choices,
                     SelectRuns(history, baseline_, baseline_));
    for (const RunChoice& choice : choices) {
      for (auto& [stack, sides] : evidence_.stacks) {
        if (stack != choice.stack && choices.size() > 1) continue;
        RETURN_IF_ERROR(Load(choice.baseline, sides.baseline, baseline_runs_));
      }
    }
    return !choices.empty();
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
  // The candidate's latest run there; zero if it was imported, and so cannot be made again.
  int RunOf(const v1::Subject& subject) const {
    const auto run = latest_runs_.find({subject.stack(), subject.node()});
    return run == latest_runs_.end() ? 0 : run->second;
  }

  // The nodes of the subject's GPUs.
  std::set<std::string> NodesOf(const v1::Subject& subject) const {
    std::set<std::string> nodes = {subject.node()};
    const Place place = {subject.node(), {subject.gpus().begin(), subject.gpus().end()}};
    for (const v1::Rank& rank :
         evidence_.stacks.at(subject.stack()).candidate.places().at(place).ranks) {
      nodes.insert(rank.node());
    }
    return nodes;
  }

 private:
  absl::Status Load(int run, TrialSet like, Side& side) {
    like.run = run;
    return store_.ReadTrials(like, 0, [&](const v1::Trial& trial) { side.Add(trial); });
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
  std::map<std::pair<std::string, std::string>, int> latest_runs_;  // By stack and node.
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

// Each is the suspect's own run again, for only the benchmarks in doubt.
absl::Status PlanRechecks(const EvidenceLoader& loader, const std::set<std::string>& available,
                          Store& store, v1::GateResponse& response) {
  struct Wanted {
    v1::RunSpec spec;
    std::set<std::string> nodes;
    std::set<std::string> benchmarks;
  };
  std::map<std::string, Wanted> plans;
  for (const v1::Comparison& comparison : response.verdict().comparisons()) {
    const v1::Subject& subject = comparison.subject();
    if (comparison.assessment() != v1::ASSESSMENT_SUSPECT || !available.contains(subject.node()))
      continue;
    ASSIGN_OR_RETURN(auto task, store.GetTask(loader.RunOf(subject), subject.node()));
    if (!task || task->spec.suite() == kLinksSuite) continue;
    const std::set<std::string> nodes = loader.NodesOf(subject);
    v1::RunSpec& spec = task->spec;
    spec.set_stack(subject.stack());
    spec.clear_against();
    spec.clear_benchmarks();
    spec.set_trials(kRecheckTrials);
    spec.set_recheck(true);
    spec.set_group(nodes.size() > 1 ? "all" : "");
    Wanted& wanted = plans[absl::StrCat(nodes.size() > 1 ? subject.node() : "", "/", Digest(spec))];
    wanted.spec = std::move(spec);
    wanted.nodes.insert(nodes.begin(), nodes.end());
    wanted.benchmarks.insert(comparison.benchmark().name());
  }
  for (const auto& [key, wanted] : plans) {
    v1::RunSpec& spec = *response.add_rechecks() = wanted.spec;
    spec.set_nodes(absl::StrJoin(wanted.nodes, ","));
    spec.mutable_benchmarks()->Assign(wanted.benchmarks.begin(), wanted.benchmarks.end());
  }
  return absl::OkStatus();
}

// Enough nodes of each model that is being judged to know its spread, whatever the fleet's size.
absl::Status AddPeers(const std::vector<v1::Node>& judged, const Registry& registry,
                      EvidenceLoader& loader) {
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
      ASSIGN_OR_RETURN(const bool added, loader.AddPeer(*node));
      peers += added ? 1 : 0;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<GateResult> RunGate(const v1::GateRequest& request, Store& store,
                                   const Registry& registry, const GateOptions& options) {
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

  EvidenceLoader loader(request, baseline, candidate, store);
  for (const v1::Node& node : nodes) RETURN_IF_ERROR(loader.AddNode(node.name(), chosen));
  if (loader.HasGpuWithoutBaseline()) {
    RETURN_IF_ERROR(AddPeers(nodes, registry, loader));
  }

  const std::set<std::string>& judged = loader.evidence().expected_nodes;
  GateResult result = {.nodes = {judged.begin(), judged.end()}};
  v1::Verdict& verdict = *result.response.mutable_verdict() =
      Judge(loader.evidence(), {.rules = request.policy(),
                                .now = options.now,
                                .allow_no_gpu = request.allow_no_gpu(),
                                .admitting = options.admitting});
  loader.NameRuns(verdict);
  if (verdict.outcome() == v1::OUTCOME_INCONCLUSIVE) {
    RETURN_IF_ERROR(PlanRechecks(loader, available, store, result.response));
  }
  return result;
}

}  // namespace gpugate
