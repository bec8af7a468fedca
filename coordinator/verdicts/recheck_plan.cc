#include "coordinator/verdicts/recheck_plan.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/model/results.h"
#include "common/model/suites.h"
#include "gate/judge.h"

namespace gpugate {
namespace {

bool IsOnline(const Registry& registry, const std::string& node) {
  return registry.Find(node).value_or(v1::Node()).online();
}

// What one more look may spend on a workload, in trials. A pass needs its trials whatever they
// cost.
int AffordableTrials(const v1::Comparison& suspect, const v1::Verdict& verdict) {
  constexpr int kDefaultSeconds = 600;
  const std::string& name = suspect.benchmark().name();
  const std::string wall_time =
      name.substr(0, name.find('/', kWorkloadPrefix.size())) + "/wall_time";
  const auto wall = std::ranges::find_if(verdict.comparisons(), [&](const v1::Comparison& one) {
    return one.benchmark().name() == wall_time &&
           one.subject().model() == suspect.subject().model();
  });
  if (wall == verdict.comparisons().end()) return kMostTrials;
  const int budget = verdict.policy().workload_seconds() > 0 ? verdict.policy().workload_seconds()
                                                             : kDefaultSeconds;
  const double seconds = wall->candidate() + (suspect.paired() ? wall->baseline() : 0);
  const int in_all = static_cast<int>(std::min<double>(budget / seconds, kMostTrials));
  return std::max(in_all, kFewestSequentialTrialsToPass) - suspect.candidate_trials();
}

// For each stack. Zero if the suspect has had all that it may.
int TrialsOfNextLook(const v1::Comparison& suspect, int looks, const v1::Verdict& verdict) {
  if (!suspect.sequential()) return looks < kMostRechecks ? kRecheckTrials : 0;
  if (1 + looks >= kMostSequentialLooks) return 0;
  // From three, that makes 5, 9, 17 and 33 in all.
  constexpr int kMostInALook = 16;
  const int trials = std::clamp(suspect.candidate_trials() - 1, 2, kMostInALook);
  return IsWorkload(suspect.benchmark()) ? std::min(trials, AffordableTrials(suspect, verdict))
                                         : trials;
}

bool IsLikelyToFail(const v1::Comparison& comparison) {
  return comparison.assessment() == v1::ASSESSMENT_SUSPECT && comparison.paired() &&
         comparison.candidate_trials() < kFewestSequentialTrialsToPass &&
         !IsWorkload(comparison.benchmark()) &&
         comparison.slowdown_low() > 2 * comparison.benchmark().tolerance();
}

// A fail ends the gate, so what is likely to be one is measured again before everything else is.
std::vector<std::reference_wrapper<const v1::Comparison>> NextSuspects(const v1::Verdict& verdict) {
  std::set<std::string> likely_to_fail;  // Nodes.
  for (const v1::Comparison& one : verdict.comparisons()) {
    if (IsLikelyToFail(one)) likely_to_fail.insert(one.subject().node());
  }
  std::vector<std::reference_wrapper<const v1::Comparison>> suspects;
  for (const v1::Comparison& one : verdict.comparisons()) {
    if (likely_to_fail.contains(one.subject().node()) ? IsLikelyToFail(one)
                                                      : one.assessment() == v1::ASSESSMENT_SUSPECT)
      suspects.emplace_back(one);
  }
  return suspects;
}

absl::Status PlanControls(int id, const std::set<std::string>& benchmarks, const Registry& registry,
                          Store& store, v1::GateResponse& response) {
  ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(id));
  std::set<int> broken_groups;
  const auto is_lost = [&](const v1::Task& task) {
    return task.state() != v1::RUN_STATE_DONE || !IsOnline(registry, task.node());
  };
  for (const v1::Task& task : run.tasks()) {
    if (task.group() != 0 && is_lost(task)) broken_groups.insert(task.group());
  }
  std::vector<std::string> nodes;
  for (const v1::Task& task : run.tasks()) {
    if (!is_lost(task) && !broken_groups.contains(task.group())) nodes.push_back(task.node());
  }
  if (nodes.empty()) return absl::OkStatus();
  v1::RunSpec& spec = *response.add_rechecks() = run.spec();
  spec.set_nodes(absl::StrJoin(nodes, ","));
  spec.mutable_benchmarks()->Assign(benchmarks.begin(), benchmarks.end());
  spec.set_trials(kRecheckTrials);
  spec.set_control(true);
  spec.set_recheck_of(id);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRechecks(const v1::GateRequest& request, Store& store) {
  for (const int id : request.rechecks()) {
    ASSIGN_OR_RETURN(const v1::Run run, store.GetRun(id));
    if (!run.spec().recheck() || std::ranges::count(request.rechecks(), id) > 1) {
      return absl::InvalidArgumentError(absl::StrCat("run ", id, " is not a fresh recheck"));
    }
  }
  return absl::OkStatus();
}

absl::Status PlanRechecks(const v1::GateRequest& request, const EvidenceLoader& loader,
                          const Registry& registry, Store& store, v1::GateResponse& response) {
  struct Wanted {
    v1::RunSpec spec;
    int trials = 0;
    std::set<std::string> nodes;
    std::set<std::string> benchmarks;
  };
  std::map<std::string, Wanted> plans;
  std::set<std::string> drifting;  // Benchmarks.
  for (const v1::Comparison& comparison : NextSuspects(response.verdict())) {
    const v1::Subject& subject = comparison.subject();
    if (!IsOnline(registry, subject.node())) continue;
    const int trials = TrialsOfNextLook(comparison, loader.LooksOf(subject), response.verdict());
    if (trials <= 0) continue;
    ASSIGN_OR_RETURN(auto task, store.GetTask(loader.RunOf(subject), subject.node()));
    if (!task || task->spec.suite() == kLinksSuite) continue;
    const std::set<std::string> nodes = loader.NodesOf(subject);
    v1::RunSpec& spec = task->spec;
    if (!comparison.paired()) {
      spec.set_stack(subject.stack());
      spec.clear_against();
    }
    spec.clear_benchmarks();
    spec.clear_trials();
    spec.set_recheck(true);
    spec.set_recheck_of(task->run);
    spec.set_group(nodes.size() > 1 ? "all" : "");
    Wanted& wanted = plans[absl::StrCat(nodes.size() > 1 ? subject.node() : "", "/", Digest(spec))];
    wanted.spec = std::move(spec);
    wanted.trials = std::max(wanted.trials, comparison.paired() ? 2 * trials : trials);
    wanted.nodes.insert(nodes.begin(), nodes.end());
    wanted.benchmarks.insert(comparison.benchmark().name());
    if (comparison.has_drift()) drifting.insert(comparison.benchmark().name());
  }
  if (!drifting.empty()) {
    RETURN_IF_ERROR(
        PlanControls(request.controls().candidate_run(), drifting, registry, store, response));
  }
  for (const auto& [key, wanted] : plans) {
    v1::RunSpec& spec = *response.add_rechecks() = wanted.spec;
    spec.set_trials(wanted.trials);
    spec.set_nodes(absl::StrJoin(wanted.nodes, ","));
    spec.mutable_benchmarks()->Assign(wanted.benchmarks.begin(), wanted.benchmarks.end());
  }
  return absl::OkStatus();
}

}  // namespace gpugate
