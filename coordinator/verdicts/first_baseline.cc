#include "coordinator/verdicts/first_baseline.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/names.h"
#include "gate/remarks.h"

namespace gpugate {
namespace {

bool ShareAModel(const v1::Node& one, const v1::Node& other) {
  const auto& gpus = one.inventory().gpus();
  return std::ranges::find_first_of(gpus, other.inventory().gpus(), {}, &v1::Gpu::model,
                                    &v1::Gpu::model) != gpus.end();
}

// Without a baseline every doctor error is new. The first baseline is what makes them known.
bool HasFault(const v1::Verdict& verdict) {
  const bool only_doctor = verdict.baseline_runs().empty() &&
                           std::ranges::count(verdict.failures(), "doctor_error",
                                              &v1::Remark::kind) == verdict.failures_size();
  return (verdict.outcome() == v1::OUTCOME_FAIL && !only_doctor) ||
         std::ranges::any_of(verdict.missing_evidence(), [](const v1::Remark& gap) {
           return gap.kind() == "failed_stack" || gap.kind() == "floor_unchecked";
         });
}

}  // namespace

absl::StatusOr<std::optional<FirstBaseline>> FirstBaseline::IfWanted(const Selectors& selectors,
                                                                     const GateScope& scope,
                                                                     Store& store,
                                                                     const Registry& registry) {
  const std::optional<int> run = selectors.candidate.OnlyRun();
  const std::optional<std::string> name = selectors.baseline.BaselineName();
  if (!run || !name || scope.nodes.size() != 1) {
    return absl::InvalidArgumentError("a first baseline needs baseline=NAME, run=N and one node");
  }
  RETURN_IF_ERROR(CheckName("baseline", *name));
  const v1::Node& node = scope.nodes.front();
  ASSIGN_OR_RETURN(const std::vector<TrialSet> history,
                   store.History(node.name(), /*with_rechecks=*/true));
  const auto own = std::ranges::find(history, *run, &TrialSet::run);
  if (own == history.end() || std::ranges::any_of(history, [&](const TrialSet& set) {
        return set.suite == own->suite && std::ranges::count(set.baselines, *name) > 0;
      })) {
    return std::nullopt;
  }

  FirstBaseline first;
  first.accept_.set_run(*run);
  first.accept_.set_name(*name);
  first.accept_.set_only_if_absent(true);
  first.node_ = node.name();
  first.suite_ = own->suite;
  first.failed_verdict_ = VerdictAgainstStack(*own, history);
  ASSIGN_OR_RETURN(const bool has_failed, store.HasFailedAnywhere(own->stack_id));
  ASSIGN_OR_RETURN(const std::vector<std::string> others,
                   store.NodesWithBaseline(*name, own->suite, /*only_by_hand=*/!has_failed));
  first.must_pass_ = std::ranges::any_of(others, [&](const std::string& other) {
    return ShareAModel(node, registry.Find(other).value_or(v1::Node()));
  });
  return first;
}

EvidenceLoader::Options FirstBaseline::loading() const {
  // Settings are given on purpose, and may well make it slower than the plain suite.
  return {.use_peers = must_pass_, .use_other_suites = !must_pass_ && !HasOwnSettings(suite_)};
}

void FirstBaseline::AddObjection(Evidence& evidence) const {
  if (failed_verdict_ == 0) return;
  evidence.missing.push_back(
      MakeRemark("failed_stack", SubjectOf("", "", {.node = node_}), "",
                 absl::StrCat("this stack failed in verdict ", failed_verdict_,
                              ", so only a person can make it the baseline of ", suite_)));
}

absl::Status FirstBaseline::RecordIfSound(Store& store, const Actor& actor,
                                          v1::GateResponse& response) const {
  const v1::Verdict& verdict = response.verdict();
  if (must_pass_ ? verdict.outcome() != v1::OUTCOME_PASS : HasFault(verdict))
    return absl::OkStatus();
  // The store refuses a run that is unfinished or has failures, which the verdict then says.
  ASSIGN_OR_RETURN(const auto accepted, store.AcceptBaseline(accept_, {node_}, actor));
  response.set_baseline_recorded(!accepted.empty());
  if (response.baseline_recorded() && !must_pass_) response.clear_verdict();
  return absl::OkStatus();
}

}  // namespace gpugate
