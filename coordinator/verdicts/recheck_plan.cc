#include "coordinator/verdicts/recheck_plan.h"

#include <algorithm>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/model/suites.h"
#include "gate/judge.h"

namespace gpugate {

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

}  // namespace gpugate
