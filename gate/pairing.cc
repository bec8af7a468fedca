#include "gate/pairing.h"

#include <algorithm>
#include <tuple>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/model/results.h"
#include "common/model/revisions.h"
#include "gate/derived_series.h"

namespace gpugate {
namespace {

// The standard deviation between healthy GPUs of one model, for when too few are at hand to measure
// it. Two have differed by 3% on GEMM.
constexpr double kUsualGpuSpread = 0.015;
constexpr double kUsualHostSpread = 0.10;

bool HasEnoughTrials(const Series& series) { return series.observations.size() >= kFewestTrials; }

Population PopulationOf(const std::vector<const Series*>& peers) {
  const bool host_bound = peers.front()->benchmark->bound() == v1::BOUND_HOST;
  std::vector<Estimate> costs;
  costs.reserve(peers.size());
  for (const Series* peer : peers)
    costs.push_back(
        EstimateCost(peer->observations.All(), host_bound ? kLeastHostSpread : kLeastGpuSpread));
  return DescribePopulation(costs, host_bound ? kUsualHostSpread : kUsualGpuSpread);
}

// Forms the cohorts of one stack.
class CohortBuilder {
 public:
  CohortBuilder(const std::string& stack, const Sides& sides, v1::Verdict& verdict)
      : stack_(stack), sides_(sides), index_(sides), verdict_(verdict) {}

  void AppendCohorts(std::vector<Cohort>& cohorts) {
    for (const auto& [place, results] : sides_.candidate.places()) Match(place, results);
    std::map<Key, Cohort*> in_order;
    for (auto& [key, cohort] : cohorts_) in_order[key] = &cohort;
    for (const auto& [key, cohort] : in_order) cohorts.push_back(std::move(*cohort));
  }

 private:
  void Match(const Place& place, const Side::PlaceResults& results) {
    const Side::PlaceResults* own = index_.Own(place);
    const v1::Subject subject = SubjectOf(stack_, results.model, place);
    bool measured = false;
    bool accounted_for = false;
    for (const auto& [name, series] : results.series) {
      if (series.observations.empty()) continue;
      measured = true;
      const Series* baseline = nullptr;
      if (own != nullptr) baseline = own->Find(name);
      accounted_for |= MatchSeries({.place = &place, .candidate = &series, .baseline = baseline},
                                   subject, results.model);
    }
    if (!measured || accounted_for) return;
    if (place.gpus.size() == 1) {
      *verdict_.add_missing_evidence() = MakeRemark(
          "no_baseline", subject, "", "neither this GPU nor its model has a comparable baseline");
    } else if (std::ranges::count(results.ranks, place.node, &v1::Rank::node) <
               std::ssize(results.ranks)) {
      // Nothing else would show that another of its nodes has lost a GPU.
      *verdict_.add_missing_evidence() =
          MakeRemark("no_baseline", subject, "",
                     "neither this group nor one like it has a comparable baseline");
    }
  }

  // Returns whether the series joined a cohort or stands in the way of a pass.
  bool MatchSeries(Pair pair, const v1::Subject& subject, const std::string& model) {
    const Series& candidate = *pair.candidate;
    const std::string& name = candidate.benchmark->name();
    if (pair.baseline != nullptr && pair.baseline->observations.empty()) pair.baseline = nullptr;
    if (pair.baseline != nullptr &&
        !SameRevision(*pair.baseline->benchmark, *candidate.benchmark)) {
      const bool raised = candidate.benchmark->revision() > pair.baseline->benchmark->revision();
      *(raised ? verdict_.add_not_covered() : verdict_.add_missing_evidence()) =
          MakeRemark("revision_changed", subject, name,
                     raised ? "the benchmark itself has changed"
                            : "the candidate has an older revision of it, or another unit");
      return false;
    }

    Cohort* cohort = CohortFor(pair, model);
    if (cohort == nullptr) {
      *verdict_.add_not_covered() =
          MakeRemark("no_baseline", subject, name, "the baseline has no result for it");
      return false;
    }
    const Series& thinner =
        pair.baseline != nullptr && !HasEnoughTrials(*pair.baseline) ? *pair.baseline : candidate;
    if (HasEnoughTrials(thinner)) {
      cohort->pairs.push_back(pair);
    } else if (candidate.failures == 0) {
      *verdict_.add_missing_evidence() =
          MakeRemark("too_few_trials", subject, name,
                     absl::StrFormat("the %s has %d of the %d trials that a comparison needs",
                                     &thinner == &candidate ? "candidate" : "baseline",
                                     thinner.observations.size(), kFewestTrials));
    }
    return true;
  }

  // Null if there is nothing to compare with.
  Cohort* CohortFor(const Pair& pair, const std::string& model) {
    const v1::Benchmark& benchmark = *pair.candidate->benchmark;
    const bool against_model = pair.baseline == nullptr;
    const bool paired = !against_model && WereMadeTogether(*pair.baseline, *pair.candidate);
    const Key key = {model, benchmark.name(), RevisionOfSamples(benchmark), against_model, paired};
    if (const auto found = cohorts_.find(key); found != cohorts_.end()) return &found->second;

    Cohort cohort = {.stack = stack_, .model = model, .sides = &sides_, .paired = paired};
    cohort.sequential =
        paired || (!against_model && (IsWorkload(benchmark) || IsJudgedByDifference(benchmark)));
    if (against_model) {
      // Nothing says that two hosts have the same CPU.
      if (pair.place->gpus.empty() || IsJudgedByDifference(benchmark)) return nullptr;
      std::vector<const Series*> peers = index_.Peers(model, benchmark);
      std::erase_if(peers, [&](const Series* peer) {
        return peer->pace.known() != pair.candidate->pace.known();
      });
      if (peers.empty()) return nullptr;
      cohort.benchmark = *peers.front()->benchmark;
      cohort.peers = PopulationOf(peers);
    } else {
      cohort.benchmark = *pair.baseline->benchmark;
    }
    return &cohorts_.emplace(key, std::move(cohort)).first->second;
  }

  using Key =
      std::tuple<std::string_view, std::string_view, int, bool, bool>;  // Into the candidate.

  const std::string& stack_;
  const Sides& sides_;
  const BaselineIndex index_;
  v1::Verdict& verdict_;
  absl::node_hash_map<Key, Cohort> cohorts_;
};

}  // namespace

BaselineIndex::BaselineIndex(const Sides& sides) : sides_(sides) {
  std::map<std::vector<std::string>, int> uses;
  for (const auto& [place, results] : sides.baseline.places()) {
    if (!place.gpus.empty() && !sides.candidate.places().contains(place)) {
      moved_[place.gpus] = &results;
    }
    if (++uses[place.gpus] > 1) moved_[place.gpus] = nullptr;
  }
}

const BaselineIndex::Model& BaselineIndex::ModelNamed(const std::string& name) const {
  const auto [model, is_new] = models_.try_emplace(name);
  if (!is_new) return model->second;
  for (const auto& [place, results] : sides_.baseline.places()) {
    if (results.model != name) continue;
    ++model->second.places;
    for (const auto& [benchmark, series] : results.series) {
      if (HasEnoughTrials(series)) model->second.series[benchmark].push_back(&series);
    }
  }
  return model->second;
}

const Side::PlaceResults* BaselineIndex::Own(const Place& candidate) const {
  const auto& places = sides_.baseline.places();
  if (const auto same = places.find(candidate); same != places.end()) return &same->second;
  const auto moved = moved_.find(candidate.gpus);
  return moved == moved_.end() ? nullptr : moved->second;
}

std::vector<const Series*> BaselineIndex::CommonTo(const std::string& model) const {
  std::vector<const Series*> common;
  const Model& known = ModelNamed(model);
  for (const auto& [benchmark, series] : known.series) {
    if (series.size() == known.places) common.push_back(series.front());
  }
  return common;
}

std::vector<const Series*> BaselineIndex::Peers(const std::string& model,
                                                const v1::Benchmark& benchmark) const {
  const Model& known = ModelNamed(model);
  const auto found = known.series.find(benchmark.name());
  if (found == known.series.end()) return {};
  std::vector<const Series*> peers = found->second;
  std::erase_if(peers,
                [&](const Series* peer) { return !SameRevision(*peer->benchmark, benchmark); });
  return peers;
}

std::vector<Cohort> FormCohorts(const Evidence& evidence, v1::Verdict& verdict) {
  std::vector<Cohort> cohorts;
  for (const auto& [stack, sides] : evidence.stacks) {
    CohortBuilder(stack, sides, verdict).AppendCohorts(cohorts);
  }
  std::erase_if(cohorts, [](const Cohort& cohort) { return cohort.pairs.empty(); });
  for (Cohort& cohort : cohorts) DeriveSeries(cohort);
  return cohorts;
}

}  // namespace gpugate
