#include "gate/judge.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "gate/cohort_judgement.h"
#include "gate/coverage.h"
#include "gate/explain.h"
#include "gate/pairing.h"
#include "gate/stack_changes.h"

namespace gpugate {
namespace {

std::vector<CohortJudgement> JudgeCohorts(const std::vector<Cohort>& cohorts) {
  Multiplicity first_look = {.cohorts = cohorts.size()};
  size_t looks = 0;
  for (const Cohort& cohort : cohorts) {
    first_look.pairs += cohort.pairs.size();
    looks = std::max(looks, cohort.sides->rechecks.size());
  }
  std::vector<CohortJudgement> judgements;
  judgements.reserve(cohorts.size());
  for (const Cohort& cohort : cohorts) judgements.emplace_back(cohort, first_look);

  for (size_t look = 0; look < looks; ++look) {
    // Fresh trials played no part in choosing the suspects, so only the suspects count.
    Multiplicity again;
    for (const CohortJudgement& judgement : judgements) {
      again.pairs += judgement.suspects() * kMostRechecks;
      again.cohorts += judgement.suspects() > 0 ? kMostRechecks : 0;
    }
    for (CohortJudgement& judgement : judgements) judgement.Recheck(look, again);
  }
  return judgements;
}

// Returns the components that the comparisons exercise.
std::set<std::string> CountCoverage(const std::vector<Cohort>& cohorts, v1::Verdict& verdict) {
  std::set<const Place*> places;
  std::set<std::string_view> nodes;
  std::set<std::pair<std::string_view, std::string_view>> gpus;
  std::set<std::string_view> benchmarks;
  std::set<std::string> components;
  for (const Cohort& cohort : cohorts) {
    benchmarks.insert(cohort.benchmark.name());
    components.insert(cohort.benchmark.component());
    for (const Pair& pair : cohort.pairs) {
      nodes.insert(pair.place->node);
      if (!places.insert(pair.place).second) continue;
      const std::vector<v1::Rank>& ranks = cohort.sides->candidate.places().at(*pair.place).ranks;
      for (const v1::Rank& rank : ranks) {
        nodes.insert(rank.node());
        gpus.emplace(rank.node(), rank.gpu());
      }
      if (!ranks.empty()) continue;
      for (const std::string& gpu : pair.place->gpus) gpus.emplace(pair.place->node, gpu);
    }
  }
  verdict.set_nodes(static_cast<int>(nodes.size()));
  verdict.set_gpus(static_cast<int>(gpus.size()));
  verdict.set_benchmarks(static_cast<int>(benchmarks.size()));
  if (!gpus.empty()) components.insert("driver");
  return components;
}

// A group's other nodes have no trials of their own.
void CountGroupMembers(const Evidence& evidence, std::map<std::string, int>& gpus_by_node) {
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const auto& [place, results] : sides.candidate.places()) {
      std::map<std::string, int> ranks;
      for (const v1::Rank& rank : results.ranks) {
        gpus_by_node[rank.node()] = std::max(gpus_by_node[rank.node()], ++ranks[rank.node()]);
      }
    }
  }
}

double CoverageOf(const Evidence& evidence, const v1::Verdict& verdict) {
  std::map<std::string, int> gpus_by_node;
  for (const std::string& node : evidence.expected_nodes) gpus_by_node[node];
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const Side* side : {&sides.candidate, &sides.baseline}) {
      for (const auto& [name, node] : side->nodes()) {
        if (side == &sides.baseline && !gpus_by_node.contains(name)) continue;
        const auto visible =
            static_cast<int>(std::ranges::count(node.gpus, false, &v1::Gpu::hidden));
        gpus_by_node[name] = std::max(gpus_by_node[name], visible);
      }
    }
  }
  CountGroupMembers(evidence, gpus_by_node);
  double gpus = 0;
  for (const auto& [node, count] : gpus_by_node) gpus += count;
  return gpus > 0 ? verdict.gpus() / gpus
                  : verdict.nodes() / std::max(1.0, static_cast<double>(gpus_by_node.size()));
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
    *verdict.add_missing_evidence() = MakeRemark(kind, {}, "", message);
  };
  if (!has_candidate || !has_baseline) {
    // One cause, in place of its echo on every node and benchmark.
    verdict.clear_missing_evidence();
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
bool IsWorse(const v1::Comparison& a, const v1::Comparison& b) {
  const auto badness = [](const v1::Comparison& comparison) {
    return std::pair(std::max(comparison.assessment(), v1::ASSESSMENT_TOLERATED),
                     comparison.slowdown() / (comparison.benchmark().tolerance() + 1e-9));
  };
  return badness(a) > badness(b);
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
  CheckCoverage(evidence, verdict);
  std::vector<Cohort> cohorts = FormCohorts(evidence, verdict);
  for (Cohort& cohort : cohorts) {
    const double scale = policy.admitting && cohort.peers ? 2 : 1;
    cohort.benchmark.set_tolerance(scale * ToleranceFor(policy, cohort.benchmark, cohort.model));
  }
  for (const CohortJudgement& judgement : JudgeCohorts(cohorts)) judgement.ReportTo(verdict);
  std::stable_sort(verdict.mutable_comparisons()->begin(), verdict.mutable_comparisons()->end(),
                   IsWorse);
  ListStackChanges(evidence, CountCoverage(cohorts, verdict), verdict);
  verdict.set_coverage(CoverageOf(evidence, verdict));
  ListOtherChanges(evidence, verdict);
  DemandEvidence(evidence, policy, verdict);
  ApplyPolicy(evidence, policy, verdict);
  verdict.set_outcome(OutcomeOf(verdict));
  Advise(verdict);
  return verdict;
}

}  // namespace gpugate
