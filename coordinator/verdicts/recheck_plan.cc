#include "coordinator/verdicts/recheck_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/model/suites.h"
#include "gate/judge.h"

namespace gpugate {
namespace {

bool IsOnline(const Registry& registry, const std::string& node) {
  return registry.Find(node).value_or(v1::Node()).online();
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
    std::set<std::string> nodes;
    std::set<std::string> benchmarks;
  };
  std::map<std::string, Wanted> plans;
  std::set<std::string> drifting;  // Benchmarks.
  for (const v1::Comparison& comparison : response.verdict().comparisons()) {
    const v1::Subject& subject = comparison.subject();
    if (comparison.assessment() != v1::ASSESSMENT_SUSPECT ||
        loader.LooksOf(subject) >= kMostRechecks || !IsOnline(registry, subject.node()))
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
    spec.set_recheck_of(task->run);
    spec.set_group(nodes.size() > 1 ? "all" : "");
    Wanted& wanted = plans[absl::StrCat(nodes.size() > 1 ? subject.node() : "", "/", Digest(spec))];
    wanted.spec = std::move(spec);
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
    spec.set_nodes(absl::StrJoin(wanted.nodes, ","));
    spec.mutable_benchmarks()->Assign(wanted.benchmarks.begin(), wanted.benchmarks.end());
  }
  return absl::OkStatus();
}

}  // namespace gpugate
