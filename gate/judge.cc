#include "gate/judge.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "common/base/huge_page_pool.h"
#include "common/base/parallel.h"
#include "common/model/results.h"
#include "gate/answers.h"
#include "gate/caveats.h"
#include "gate/cohort_judgement.h"
#include "gate/controls.h"
#include "gate/coverage.h"
#include "gate/error_rates.h"
#include "gate/explain.h"
#include "gate/extent.h"
#include "gate/faults.h"
#include "gate/fingerprints.h"
#include "gate/node_status.h"
#include "gate/pairing.h"
#include "gate/stack_changes.h"
#include "gate/waivers.h"

namespace gpugate {
namespace {

bool IsMeasuredAgain(const Cohort& cohort) {
  return std::ranges::any_of(cohort.sides->rechecks, [&](const Side& look) {
    return std::ranges::any_of(look.places(), [&](const auto& place) {
      return place.second.Find(cohort.benchmark.name()) != nullptr;
    });
  });
}

void JudgeCohorts(const std::vector<Cohort>& cohorts, const Evidence& evidence,
                  v1::Verdict& verdict) {
  constexpr size_t kPairsForAThread = 20'000;
  Multiplicity first_look = {.cohorts = cohorts.size()};
  size_t looks = 0;
  for (const Cohort& cohort : cohorts) {
    first_look.pairs += cohort.pairs.size();
    looks = std::max(looks, cohort.sides->rechecks.size());
  }
  HugePagePool memory;
  // A fleet's judgements would not fit in memory together, so only those that may change are kept.
  std::vector<std::unique_ptr<CohortJudgement>> open(cohorts.size());
  std::vector<size_t> suspects(cohorts.size());
  std::vector<v1::Verdict> reports(cohorts.size());
  ParallelFor(cohorts.size(), 1 + (first_look.pairs / kPairsForAThread), [&](size_t i) {
    auto judgement = std::make_unique<CohortJudgement>(cohorts[i], evidence, first_look, &memory);
    suspects[i] = judgement->suspects();
    if (IsMeasuredAgain(cohorts[i])) {
      open[i] = std::move(judgement);
    } else {
      judgement->ReportTo(reports[i]);
    }
  });

  for (size_t look = 0; look < looks; ++look) {
    // Fresh trials played no part in choosing the suspects, so only the suspects count.
    Multiplicity again;
    for (const size_t count : suspects) {
      again.pairs += count * kMostRechecks;
      again.cohorts += count > 0 ? kMostRechecks : 0;
    }
    for (size_t i = 0; again.pairs > 0 && i < open.size(); ++i) {
      if (open[i] == nullptr) continue;
      open[i]->Recheck(look, again);
      suspects[i] = open[i]->suspects();
    }
  }
  for (size_t i = 0; i < reports.size(); ++i) {
    if (open[i] != nullptr) open[i]->ReportTo(reports[i]);
    std::vector<v1::Comparison*> released(reports[i].comparisons_size());
    reports[i].mutable_comparisons()->ExtractSubrange(0, static_cast<int>(released.size()),
                                                      released.data());
    for (v1::Comparison* comparison : released)
      verdict.mutable_comparisons()->AddAllocated(comparison);
    verdict.MergeFrom(std::exchange(reports[i], {}));
  }
}

void DemandEvidence(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  bool has_baseline = false;
  bool has_candidate = false;
  bool has_gpu = false;
  for (const auto& [stack, sides] : evidence.stacks) {
    has_baseline |= !sides.baseline.nodes().empty();
    has_candidate |= !sides.candidate.nodes().empty();
    for (const Side* side : {&sides.baseline, &sides.candidate}) {
      for (const auto& [name, node] : side->nodes()) has_gpu |= !node.gpus.empty();
    }
  }
  const auto lacks = [&](std::string_view kind, std::string_view message) {
    *verdict.add_missing_evidence() = MakeRemark(kind, message);
  };
  if (!has_candidate || !has_baseline) {
    // One cause, in place of its echo on every node and benchmark.
    RemarkList echoes;
    MoveIf(*verdict.mutable_missing_evidence(), echoes,
           [](const v1::Remark& gap) { return gap.kind() != "unfinished_run"; });
    verdict.clear_not_covered();
    if (!has_baseline) lacks("no_baseline", "no trial matches the baseline");
    if (!has_candidate) {
      lacks("no_candidate",
            "no trial matches the candidate; has the upgrade been run and measured?");
    }
  } else if (verdict.benchmarks() == 0) {
    if (verdict.missing_evidence().empty() || policy.rules.has_min_coverage())
      lacks("nothing_compared", "the two sides share no result");
  } else if (verdict.gpus() == 0 && (has_gpu || !policy.allow_no_gpu)) {
    lacks("no_gpu", "no GPU was measured on both sides");
  }
}

// Regressions first; then by how much of its tolerance a slowdown takes.
std::pair<v1::Assessment, double> BadnessOf(const v1::Comparison& comparison) {
  const v1::Assessment assessment = comparison.assessment();
  return {assessment == v1::ASSESSMENT_WAIVED ? v1::ASSESSMENT_TOLERATED
                                              : std::max(assessment, v1::ASSESSMENT_TOLERATED),
          comparison.slowdown() / (comparison.benchmark().tolerance() + 1e-9)};
}

void SortWorstFirst(google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons) {
  using Entry = std::pair<std::pair<v1::Assessment, double>, v1::Comparison*>;
  std::vector<Entry> entries;
  entries.reserve(comparisons.size());
  for (v1::Comparison& one : comparisons) entries.emplace_back(BadnessOf(one), &one);
  std::ranges::stable_sort(entries, std::greater(), &Entry::first);
  std::ranges::transform(entries, comparisons.pointer_begin(), &Entry::second);
}

// On a large fleet, each pass over the evidence takes long enough to be worth a thread.
void DoTogether(const Evidence& evidence, std::initializer_list<absl::FunctionRef<void()>> passes) {
  constexpr size_t kNodesForAThread = 100;
  ParallelFor(passes.size(), 1 + (evidence.expected_nodes.size() / kNodesForAThread),
              [&](size_t i) { std::data(passes)[i](); });
}

void CheckAllButSpeed(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict) {
  NoteFaults(evidence, verdict);
  CheckCoverage(evidence, verdict);
  CheckNodeStatus(evidence, policy.now, verdict);
  CheckDrivers(evidence, verdict);
  JudgeAnswers(evidence, policy, verdict);
  JudgeFingerprints(evidence, policy, verdict);
  CompareErrorRates(evidence, verdict);
}

v1::Outcome OutcomeOf(const v1::Verdict& verdict) {
  const auto any = [&](v1::Assessment assessment) {
    return std::ranges::count(verdict.comparisons(), assessment, &v1::Comparison::assessment) > 0;
  };
  if (!verdict.failures().empty() || any(v1::ASSESSMENT_REGRESSED)) return v1::OUTCOME_FAIL;
  if (!verdict.missing_evidence().empty() || any(v1::ASSESSMENT_SUSPECT)) {
    return v1::OUTCOME_INCONCLUSIVE;
  }
  return v1::OUTCOME_PASS;
}

}  // namespace

v1::Verdict Judge(const Evidence& evidence, const Policy& policy) {
  v1::Verdict verdict;
  v1::Verdict unpaired;
  v1::Verdict changes;
  std::vector<Cohort> cohorts;
  DoTogether(evidence, {[&] { CheckAllButSpeed(evidence, policy, verdict); },
                        [&] { cohorts = FormCohorts(evidence, unpaired); },
                        [&] { ListStackChanges(evidence, changes); }});
  verdict.MergeFrom(unpaired);
  for (Cohort& cohort : cohorts) {
    // A transfer's tolerance is wide already. Doubled, it would admit a link at half of its speed.
    const bool is_wide = cohort.benchmark.name().starts_with("transfer/");
    const double scale = policy.admitting && cohort.peers && !is_wide ? 2 : 1;
    cohort.benchmark.set_tolerance(scale * ToleranceFor(policy, cohort.benchmark, cohort.model));
    cohort.has_chosen_tolerance =
        ChosenTolerance(policy, cohort.benchmark.name(), cohort.model).has_value();
    if (IsJudgedByDifference(cohort.benchmark))
      cohort.allowed_difference = AllowedDifference(policy, cohort.benchmark.name(), cohort.model);
    AttachWaivers(policy, cohort);
  }
  JudgeCohorts(cohorts, evidence, verdict);
  DoTogether(evidence, {[&] { CountExtent(evidence, cohorts, verdict); },
                        [&] { ListOtherChanges(evidence, verdict.comparisons(), changes); }});

  DemandEvidence(evidence, policy, verdict);
  verdict.mutable_missing_evidence()->Add(evidence.missing.begin(), evidence.missing.end());
  ApplyPolicy(evidence, policy, verdict);
  FinishWaivers(evidence, policy, verdict);
  verdict.set_outcome(OutcomeOf(verdict));

  verdict.MergeFrom(changes);
  ListCaveats(evidence, policy, verdict);
  DescribeControls(evidence, verdict);
  Advise(verdict);
  ListFaceValues(evidence, policy, verdict);
  // Last, since a pass over the comparisons is far quicker in the order in which they were made.
  SortWorstFirst(*verdict.mutable_comparisons());
  return verdict;
}

}  // namespace gpugate
