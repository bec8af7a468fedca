#include "coordinator/verdicts/stored_qualification.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/timestamps.h"
#include "coordinator/fleet/analyses.h"
#include "gate/qualification.h"
#include "gate/run_selection.h"

namespace gpugate {
namespace {

absl::StatusOr<QualificationEvidence> LoadQualificationRuns(const v1::QualifyRequest& request,
                                                            Store& store) {
  if (request.run() == 0 || request.soak_run() == 0)
    return absl::InvalidArgumentError("qualifying takes a run of a suite, and one of a soak");
  QualificationEvidence evidence;
  ASSIGN_OR_RETURN(evidence.suite_run, store.GetRun(request.run()));
  ASSIGN_OR_RETURN(evidence.soak_run, store.GetRun(request.soak_run()));
  if (request.links_run() != 0) {
    ASSIGN_OR_RETURN(evidence.links_run, store.GetRun(request.links_run()));
  }
  const v1::RunSpec& soak = evidence.soak_run.spec();
  if (soak.suite() == kSoakSuite && soak.suite_patterns().empty() && soak.benchmarks().empty() &&
      request.run() != request.soak_run()) {
    return evidence;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("run ", request.soak_run(), " is not a whole soak beside run ", request.run()));
}

// The trials of rejected nodes that have no baseline yet. Marked as failed, they keep a schedule
// from taking the node's pace for normal.
absl::StatusOr<std::vector<TrialSet>> SetsOfNewRejects(const v1::Verdict& verdict, int run,
                                                       Store& store) {
  std::vector<TrialSet> failed;
  for (const std::string& node : verdict.qualification().rejected()) {
    ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store.History(node));
    if (std::ranges::any_of(history, &TrialSet::was_accepted)) continue;
    std::ranges::copy_if(history, std::back_inserter(failed),
                         [&](const TrialSet& set) { return set.run == run; });
  }
  return failed;
}

}  // namespace

absl::StatusOr<v1::Verdict> QualifyNodes(const v1::QualifyRequest& request, Store& store,
                                         const Registry& registry, const Actor& actor) {
  ASSIGN_OR_RETURN(QualificationEvidence evidence, LoadQualificationRuns(request, store));
  std::vector<std::string> nodes;
  for (const v1::Task& task : evidence.suite_run.tasks()) {
    nodes.push_back(task.node());
    RETURN_IF_ERROR(LoadRun(store, task.node(), request.run(), evidence.fleet));
    RETURN_IF_ERROR(LoadRun(store, task.node(), request.soak_run(), evidence.fleet));
  }
  for (const SummarisedRun& run : evidence.fleet) {
    Side& side = evidence.trials.stacks[run.set.stack->name()].candidate;
    RETURN_IF_ERROR(store.AddToSide(run.set, 0, side));
  }
  for (const v1::Node& other : registry.List()) {
    if (std::ranges::binary_search(nodes, other.name())) continue;
    RETURN_IF_ERROR(LoadLatestRuns(store, other.name(), evidence.fleet));
  }
  v1::Verdict verdict = JudgeQualification(evidence);
  *verdict.mutable_create_time() = ToTimestamp(actor.time);

  v1::AcceptBaselineRequest accept;
  accept.set_run(request.run());
  accept.set_name(kDefaultBaseline);
  accept.set_only_if_absent(true);
  const auto& accepted = verdict.qualification().accepted();
  RETURN_IF_ERROR(store.AcceptBaseline(accept, {accepted.begin(), accepted.end()}, actor).status());

  v1::GateRequest asked;
  asked.set_candidate(absl::StrCat("run=", request.run()));
  asked.set_summary(request.summary());
  asked.set_nodes(evidence.suite_run.spec().nodes());
  ASSIGN_OR_RETURN(const auto failed, SetsOfNewRejects(verdict, request.run(), store));
  return store.AddVerdict(asked, std::move(verdict), nodes, actor, {}, failed);
}

}  // namespace gpugate
