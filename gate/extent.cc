#include "gate/extent.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "absl/container/flat_hash_set.h"

namespace gpugate {
namespace {

// By node: the GPUs that were compared, which for a node without any is an empty set.
using ComparedGpus = std::map<std::string_view, std::set<std::string_view>>;

ComparedGpus GpusOf(const std::vector<Cohort>& cohorts) {
  ComparedGpus compared;
  absl::flat_hash_set<const Place*> places;
  for (const Cohort& cohort : cohorts) {
    for (const Pair& pair : cohort.pairs) {
      if (!places.insert(pair.place).second) continue;
      std::set<std::string_view>& own = compared[pair.place->node];
      const std::vector<v1::Rank>& ranks = cohort.sides->candidate.places().at(*pair.place).ranks;
      for (const v1::Rank& rank : ranks) compared[rank.node()].insert(rank.gpu());
      if (ranks.empty()) own.insert(pair.place->gpus.begin(), pair.place->gpus.end());
    }
  }
  return compared;
}

// How many GPUs of each node were to be judged.
std::map<std::string, int> ExpectedGpus(const Evidence& evidence) {
  std::map<std::string, int> expected;
  const auto at_least = [&](const std::string& node, int gpus) {
    expected[node] = std::max(expected[node], gpus);
  };
  for (const std::string& node : evidence.expected_nodes) at_least(node, 0);
  for (const auto& [stack, sides] : evidence.stacks) {
    for (const Side* side : {&sides.candidate, &sides.baseline}) {
      for (const auto& [name, node] : side->nodes()) {
        if (side == &sides.baseline && !expected.contains(name)) continue;
        at_least(name, static_cast<int>(std::ranges::count(node.gpus, false, &v1::Gpu::hidden)));
      }
    }
    // A group's other nodes have no trials of their own.
    for (const auto& [place, results] : sides.candidate.places()) {
      std::map<std::string, int> ranks;
      for (const v1::Rank& rank : results.ranks) at_least(rank.node(), ++ranks[rank.node()]);
    }
  }
  return expected;
}

double CoverageOf(ComparedGpus compared, const std::map<std::string, int>& expected,
                  const v1::Verdict& verdict) {
  // A node that was compared, but is not complete or not current, covers nothing.
  for (const v1::Remark& gap : verdict.missing_evidence()) {
    if (gap.kind() == "unfinished_run" || gap.kind() == "offline" || gap.kind() == "stale")
      compared.erase(gap.subject().node());
  }
  double covered = 0;
  double gpus = 0;
  for (const auto& [node, its_gpus] : compared) covered += static_cast<double>(its_gpus.size());
  for (const auto& [node, count] : expected) gpus += count;
  return gpus > 0 ? covered / gpus
                  : static_cast<double>(compared.size()) /
                        std::max(1.0, static_cast<double>(expected.size()));
}

// Between other machines, a result is a benchmark on a model; otherwise, in a place.
void CountResults(const Evidence& evidence, const std::vector<Cohort>& cohorts,
                  const std::map<std::string, int>& expected, v1::Verdict& verdict) {
  size_t results = 0;
  size_t compared = 0;
  for (const auto& [stack, sides] : evidence.stacks) {
    std::set<std::pair<std::string_view, std::string_view>> kinds;
    for (const auto& [place, before] : sides.baseline.places()) {
      if (!evidence.other_machines && !expected.contains(place.node)) continue;
      for (const auto& [name, series] : before.series) {
        if (series.observations.empty()) continue;
        if (!evidence.other_machines || kinds.emplace(before.model, name).second) ++results;
      }
    }
  }
  for (const Cohort& cohort : cohorts) {
    if (evidence.other_machines) {
      ++compared;
    } else if (!cohort.peers) {
      compared += cohort.pairs.size();
    }
  }
  verdict.set_baseline_results(static_cast<int>(results));
  verdict.set_compared_results(static_cast<int>(std::min(compared, results)));
}

}  // namespace

void CountExtent(const Evidence& evidence, const std::vector<Cohort>& cohorts,
                 v1::Verdict& verdict) {
  const ComparedGpus compared = GpusOf(cohorts);
  const std::map<std::string, int> expected = ExpectedGpus(evidence);
  std::set<std::string_view> benchmarks;
  for (const Cohort& cohort : cohorts) benchmarks.insert(cohort.benchmark.name());
  size_t gpus = 0;
  for (const auto& [node, its_gpus] : compared) gpus += its_gpus.size();
  verdict.set_nodes(static_cast<int>(compared.size()));
  verdict.set_gpus(static_cast<int>(gpus));
  verdict.set_benchmarks(static_cast<int>(benchmarks.size()));
  verdict.set_coverage(CoverageOf(compared, expected, verdict));
  CountResults(evidence, cohorts, expected, verdict);
}

}  // namespace gpugate
