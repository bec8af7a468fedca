#include "coordinator/verdicts/stored_gate.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/timestamps.h"
#include "coordinator/verdicts/evidence_loader.h"
#include "coordinator/verdicts/first_baseline.h"
#include "coordinator/verdicts/recheck_plan.h"
#include "coordinator/verdicts/scope.h"
#include "gate/judge.h"

namespace gpugate {
namespace {

// A tolerance that is not a number would let everything through.
absl::Status CheckPolicy(const v1::Policy& policy) {
  const auto sound = [](double fraction) { return std::isfinite(fraction) && fraction >= 0; };
  for (const v1::Waiver& waiver : policy.waivers()) {
    if (!waiver.stack().empty()) {
      RETURN_IF_ERROR(TrialSelector::Parse(waiver.stack()).status());
    }
  }
  if (std::ranges::all_of(policy.waivers(), sound, &v1::Waiver::up_to) &&
      std::ranges::all_of(policy.answers(), sound, &v1::Allowance::error) &&
      std::ranges::all_of(policy.answers(), sound, &v1::Allowance::difference) &&
      sound(policy.default_tolerance()) && sound(policy.min_coverage()) &&
      std::ranges::all_of(policy.tolerances(), sound, &v1::ToleranceRule::tolerance) &&
      std::ranges::all_of(policy.floors(), sound, &v1::Floor::value)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the policy has a number that is negative or not finite");
}

}  // namespace

absl::StatusOr<GateResult> RunGate(const v1::GateRequest& request, Store& store,
                                   const Registry& registry, const Actor& actor) {
  RETURN_IF_ERROR(CheckPolicy(request.policy()));
  ASSIGN_OR_RETURN(const Selectors selectors, Selectors::Parse(request));
  ASSIGN_OR_RETURN(const GateScope scope, FindScope(request, selectors, store, registry));
  RETURN_IF_ERROR(CheckRechecks(request, store));
  std::optional<FirstBaseline> first;
  if (request.record_first_baseline()) {
    ASSIGN_OR_RETURN(first, FirstBaseline::IfWanted(selectors, scope, store, registry));
  }

  EvidenceLoader loader(request, selectors, store,
                        first ? first->loading() : EvidenceLoader::Options());
  RETURN_IF_ERROR(loader.Load(scope, registry));
  Evidence& evidence = loader.evidence();
  if (first) first->AddObjection(evidence);

  GateResult result = {.nodes = {evidence.expected_nodes.begin(), evidence.expected_nodes.end()}};
  v1::Verdict& verdict = *result.response.mutable_verdict() =
      Judge(evidence, {.rules = request.policy(),
                       .now = actor.time,
                       .allow_no_gpu = request.allow_no_gpu(),
                       .admitting = first.has_value() || !request.peer_runs().empty()});
  *verdict.mutable_create_time() = ToTimestamp(actor.time);
  loader.NameRuns(verdict);
  if (first) {
    RETURN_IF_ERROR(first->RecordIfSound(store, actor, result.response));
    if (result.response.baseline_recorded()) return result;
  }
  result.failed = loader.FailedBy(verdict);
  if (verdict.outcome() != v1::OUTCOME_INCONCLUSIVE) return result;
  if (!loader.rechecks().empty()) result.latest_recheck = *loader.rechecks().rbegin();
  result.measuring.assign(loader.measuring().begin(), loader.measuring().end());
  if (result.measuring.empty()) {
    RETURN_IF_ERROR(PlanRechecks(request, loader, registry, store, result.response));
  }
  return result;
}

}  // namespace gpugate
