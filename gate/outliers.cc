#include "gate/outliers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "common/base/text.h"
#include "common/base/timestamps.h"
#include "common/model/results.h"
#include "common/model/suites.h"
#include "gate/oddities.h"
#include "gate/peer_norm.h"
#include "gate/run_selection.h"
#include "gate/side.h"

namespace gpugate {
namespace {

// The chance that a healthy fleet has any false name.
constexpr double kRiskOfAFalseName = 0.025;

// A GPU, a host or a link, and what has been learnt of it.
struct Candidate {
  const SummarisedRun* run = nullptr;
  const v1::RunSummary::Place* place = nullptr;
  bool has_value = false;
  int most_alike = 0;  // In any of its groups of peers, with itself.
  int peers_elsewhere = 0;
  std::vector<double> steady_slowdowns;
  std::vector<v1::Outlier> findings;
};

struct PeerResult {
  Candidate* candidate = nullptr;
  const SummarisedRun* run = nullptr;
  const v1::RunSummary::Result* result = nullptr;

  bool Failed() const { return !result->failure().empty() && run->set.dismissal.empty(); }

  GpuState State() const {
    GpuState state = {.conditions = result->has_conditions() ? &result->conditions() : nullptr};
    if (candidate->place->gpus_size() != 1) return state;
    const auto& gpus = run->summary.gpus();
    const auto gpu = std::ranges::find(gpus, candidate->place->gpus(0), &v1::Gpu::uuid);
    if (gpu != gpus.end()) state.gpu = &*gpu;
    return state;
  }
};

// The results of one benchmark on one model and stack.
struct PeerGroup {
  const v1::Benchmark* benchmark = nullptr;
  std::vector<PeerResult> members;
  std::optional<UsualState> usual;  // Made on first use.
};

v1::Outlier NewOutlier(v1::Outlier::Kind kind, const TrialSet& set) {
  v1::Outlier outlier;
  outlier.set_kind(kind);
  outlier.set_node(set.node);
  outlier.set_run(set.run);
  *outlier.mutable_time() = ToTimestamp(set.time);
  return outlier;
}

v1::Outlier::Kind KindOf(const v1::RunSummary::Place& place, const v1::Benchmark& benchmark) {
  if (place.gpus_size() == 1) return v1::Outlier::KIND_GPU;
  const bool is_pair = place.gpus_size() == 2 && !benchmark.name().starts_with("nccl/");
  return is_pair || !place.partners().empty() ? v1::Outlier::KIND_LINK : v1::Outlier::KIND_NODE;
}

// Failures first, then by slowdown.
bool IsWorseOutlier(const v1::Outlier& a, const v1::Outlier& b) {
  return std::pair(!a.failure().empty(), a.slowdown()) >
         std::pair(!b.failure().empty(), b.slowdown());
}

class OutlierSearch {
 public:
  explicit OutlierSearch(const std::set<std::string>& nodes) {
    for (const std::string& node : nodes) standings_[node].set_node(node);
  }

  void Add(const SummarisedRun& run) {
    const v1::RunSummary& summary = run.summary;
    std::vector<Candidate*> candidates;
    for (const v1::RunSummary::Place& place : summary.places()) {
      Candidate& candidate =
          candidates_[{.node = run.set.node, .gpus = {place.gpus().begin(), place.gpus().end()}}];
      if (candidate.run == nullptr) candidate = {.run = &run, .place = &place};
      candidates.push_back(&candidate);
    }
    std::vector<std::string> keys;
    for (const v1::Benchmark& benchmark : summary.benchmarks())
      keys.push_back(ComparisonKey(benchmark));
    for (const v1::RunSummary::Result& result : summary.results()) {
      if (result.trials() == 0 && result.failure().empty()) continue;
      Candidate* candidate = candidates[result.place()];
      PeerGroup& group =
          groups_[{run.set.stack_id, candidate->place->model(), keys[result.benchmark()]}];
      if (HasResultOf(group, *candidate)) continue;
      group.benchmark = &summary.benchmarks(result.benchmark());
      group.members.push_back({.candidate = candidate, .run = &run, .result = &result});
      ++results_;
    }
    latest_.try_emplace(run.set.node, &run);
  }

  v1::FindOutliersResponse Finish(const v1::Run& links) && {
    for (auto& [key, group] : groups_) {
      NameFailures(group);
      NameSlowOnes(group);
    }
    for (auto& [place, candidate] : candidates_) Report(candidate);
    NameNodesThatLackAGpu();
    NameSlowLinks(links);
    std::ranges::stable_sort(*response_.mutable_outliers(), IsWorseOutlier);
    for (auto& [node, standing] : standings_) {
      if (!compared_.contains(node)) {
        if (!unjudged_.contains(node)) gaps_["there are no results to compare"].insert(node);
      } else {
        standing.set_judged(!unjudged_.contains(node));
      }
      if (latest_.contains(node)) *standing.mutable_time() = ToTimestamp(latest_[node]->set.time);
      *response_.add_nodes() = std::move(standing);
    }
    for (const auto& [reason, nodes] : gaps_) {
      v1::Gap& gap = *response_.add_gaps();
      gap.set_reason(reason);
      gap.mutable_nodes()->Assign(nodes.begin(), nodes.end());
    }
    return std::move(response_);
  }

 private:
  // A node's runs are added one after the other, so its results are the last of a group.
  static bool HasResultOf(const PeerGroup& group, const Candidate& candidate) {
    for (const PeerResult& member : std::views::reverse(group.members)) {
      if (member.candidate == &candidate) return true;
      if (member.run->set.node != candidate.run->set.node) break;
    }
    return false;
  }

  static v1::Outlier& NewFinding(PeerGroup& group, const PeerResult& member) {
    const v1::RunSummary::Place& place = *member.candidate->place;
    v1::Outlier& outlier = member.candidate->findings.emplace_back(
        NewOutlier(KindOf(place, *group.benchmark), member.run->set));
    if (place.gpus_size() == 1) {
      outlier.set_gpu(place.gpus(0));
    } else {
      *outlier.mutable_gpus() = place.gpus();
    }
    *outlier.mutable_partners() = place.partners();
    outlier.set_model(place.model());
    *outlier.mutable_benchmark() = *group.benchmark;
    outlier.set_peers(static_cast<int>(group.members.size()) - 1);
    if (!group.usual) {
      std::vector<GpuState> states(group.members.size());
      std::ranges::transform(group.members, states.begin(), &PeerResult::State);
      group.usual.emplace(states);
    }
    for (std::string& oddity : group.usual->OdditiesOf(member.State()))
      outlier.add_oddities(std::move(oddity));
    return outlier;
  }

  void NameFailures(PeerGroup& group) {
    const auto failures = std::ranges::count_if(group.members, &PeerResult::Failed);
    const auto size = std::ssize(group.members);
    for (const PeerResult& member : group.members) {
      if (!member.Failed()) continue;
      if (size < kFewestPeers || 2 * failures <= size) {
        NewFinding(group, member).set_failure(member.result->failure());
        continue;
      }
      NoteGap(*member.candidate,
              absl::StrCat(group.benchmark->name(), " fails on most of ",
                           member.candidate->place->model(), ", which points to the stack"),
              /*blocks=*/true);
    }
  }

  void NameSlowOnes(PeerGroup& group) const {
    const v1::Benchmark& benchmark = *group.benchmark;
    if (IsJudgedByDifference(benchmark)) return;  // It is no speed.
    std::vector<double> costs;
    absl::flat_hash_map<std::string_view, int> on_node;
    for (const PeerResult& member : group.members) {
      if (member.result->trials() == 0) continue;
      costs.push_back(CostOf(member.result->median(), benchmark));
      ++on_node[member.run->set.node];
    }
    const int alike = static_cast<int>(costs.size());
    const PeerNorm norm = alike < kFewestPeers ? PeerNorm()
                                               : PeerNorm::Of(std::move(costs), benchmark,
                                                              kRiskOfAFalseName / results_);
    for (const PeerResult& member : group.members) {
      const v1::RunSummary::Result& result = *member.result;
      if (result.trials() == 0) continue;
      Candidate& candidate = *member.candidate;
      candidate.has_value = true;
      candidate.most_alike = std::max(candidate.most_alike, alike);
      if (alike < kFewestPeers) continue;
      candidate.peers_elsewhere =
          std::max(candidate.peers_elsewhere, alike - on_node[member.run->set.node]);
      const double excess = CostOf(result.median(), benchmark) - norm.median;
      const bool is_steady = benchmark.bound() != v1::BOUND_HOST;
      if (is_steady) candidate.steady_slowdowns.push_back(std::expm1(excess));
      // A busy host slows some trials, and a fault slows them all.
      const double best =
          std::min(CostOf(result.lowest(), benchmark), CostOf(result.highest(), benchmark));
      if (excess <= norm.threshold || (!is_steady && best - norm.median <= norm.least)) continue;
      v1::Outlier& outlier = NewFinding(group, member);
      outlier.set_value(result.median());
      outlier.set_peer_median(ValueOf(norm.median, benchmark));
      outlier.set_slowdown(std::expm1(excess));
    }
  }

  void Report(Candidate& candidate) {
    const v1::RunSummary::Place& place = *candidate.place;
    if (!candidate.findings.empty()) {
      std::ranges::stable_sort(candidate.findings, IsWorseOutlier);
      v1::Outlier& worst = candidate.findings.front();
      std::set<std::string> listed = {worst.benchmark().name()};
      for (const v1::Outlier& other : candidate.findings) {
        if (listed.insert(other.benchmark().name()).second)
          worst.add_other_benchmarks(other.benchmark().name());
      }
      Name(std::move(worst));
    }
    const auto standing = standings_.find(candidate.run->set.node);
    if (!candidate.has_value || standing == standings_.end()) return;
    if (candidate.most_alike < kFewestPeers) {
      const std::string driver = VersionIn(*candidate.run->set.stack, "driver");
      NoteGap(
          candidate,
          absl::StrCat("too few peers: the stack ", candidate.run->set.stack->name(),
                       driver.empty() ? "" : " with driver ", driver, " has ", candidate.most_alike,
                       " of ", place.model().empty() ? "an unnamed model" : place.model(), ", and ",
                       kFewestPeers, " with the same versions and settings are needed"),
          /*blocks=*/place.gpus_size() == 1 || candidate.run->summary.gpus().empty());
      return;
    }
    compared_.insert(standing->first);
    compared_.insert(place.partners().begin(), place.partners().end());
    if (place.gpus_size() != 1) return;
    response_.set_gpus(response_.gpus() + 1);
    const bool is_first = gpu_seen_.insert(standing->first).second;
    v1::NodeStanding& node = standing->second;
    if (is_first || candidate.peers_elsewhere < node.peers_elsewhere())
      node.set_peers_elsewhere(candidate.peers_elsewhere);
    if (node.outliers() > 0 || candidate.steady_slowdowns.empty()) return;
    const double typical = Median(candidate.steady_slowdowns);
    if (is_first || typical > node.slowdown()) node.set_slowdown(typical);
  }

  // Only one fewer than most is suspicious: a fleet may well mix nodes of four GPUs and of eight.
  void NameNodesThatLackAGpu() {
    std::map<std::string, std::map<int, std::vector<const SummarisedRun*>>> by_model_and_count;
    for (const auto& [node, run] : latest_) {
      const auto& gpus = run->summary.gpus();
      if (run->set.suite != kImportedSuite && !gpus.empty() && gpus[0].mig_instances().empty())
        by_model_and_count[gpus[0].model()][gpus.size()].push_back(run);
    }
    for (const auto& [model, by_count] : by_model_and_count) {
      for (const auto& [count, runs] : by_count) {
        const auto whole = by_count.find(count + 1);
        if (count == 1 || count % 2 == 0 || whole == by_count.end() ||
            whole->second.size() <= runs.size()) {
          continue;
        }
        for (const SummarisedRun* run : runs) {
          v1::Outlier outlier = NewOutlier(v1::Outlier::KIND_NODE, run->set);
          outlier.set_model(model);
          outlier.set_peers(static_cast<int>(whole->second.size()));
          outlier.set_failure(
              absl::StrCat("it has ", Counted(count, "GPU"), ", and its peers have ", count + 1));
          Name(std::move(outlier));
        }
      }
    }
  }

  void NameSlowLinks(const v1::Run& run) {
    const auto name = [&](v1::Outlier::Kind kind, const std::string& node,
                          const v1::SlowPair& pair) {
      v1::Outlier outlier = NewOutlier(
          kind, {.run = run.id(), .node = node, .time = FromTimestamp(run.create_time())});
      outlier.mutable_benchmark()->set_name(kLinksSuite);
      outlier.set_slowdown(pair.slowdown());
      if (!pair.has_slowdown()) outlier.set_failure("all-reduce with another node failed");
      for (const std::string& other : pair.nodes()) {
        if (kind == v1::Outlier::KIND_LINK && other != node) outlier.add_partners(other);
      }
      Name(std::move(outlier));
    };
    for (const v1::SlowPair& pair : run.links().slow_links())
      name(v1::Outlier::KIND_LINK, pair.nodes(0), pair);
    for (const std::string& node : run.links().slow_nodes()) {
      const auto& pairs = run.links().slow_pairs();
      const auto pair = std::ranges::find_if(pairs, [&](const v1::SlowPair& one) {
        return std::ranges::count(one.nodes(), node) > 0;
      });
      name(v1::Outlier::KIND_NODE, node, pair == pairs.end() ? v1::SlowPair() : *pair);
    }
  }

  void Name(v1::Outlier outlier) {
    std::vector<std::string> nodes(outlier.partners().begin(), outlier.partners().end());
    nodes.push_back(outlier.node());
    std::erase_if(nodes, [&](const std::string& node) { return !standings_.contains(node); });
    for (const std::string& node : nodes) {
      v1::NodeStanding& standing = standings_[node];
      standing.set_outliers(standing.outliers() + 1);
      standing.set_slowdown(std::max(standing.slowdown(), outlier.slowdown()));
    }
    if (!nodes.empty()) *response_.add_outliers() = std::move(outlier);
  }

  // If it `blocks`, the node is not called healthy.
  void NoteGap(const Candidate& candidate, const std::string& reason, bool blocks) {
    const std::string& node = candidate.run->set.node;
    if (!standings_.contains(node)) return;
    gaps_[reason].insert(node);
    if (blocks) unjudged_.insert(node);
  }

  std::map<Place, Candidate> candidates_;
  // By stack, model and benchmark.
  std::map<std::tuple<int, std::string, std::string>, PeerGroup> groups_;
  int results_ = 0;
  std::map<std::string, const SummarisedRun*> latest_;

  std::map<std::string, v1::NodeStanding> standings_;
  std::set<std::string> compared_;
  std::set<std::string> gpu_seen_;
  std::set<std::string> unjudged_;
  std::map<std::string, std::set<std::string>> gaps_;
  v1::FindOutliersResponse response_;
};

}  // namespace

v1::FindOutliersResponse FindOutliersIn(std::span<const SummarisedRun> runs,
                                        const std::set<std::string>& nodes, const v1::Run& links) {
  OutlierSearch search(nodes);
  for (const SummarisedRun& run : runs) search.Add(run);
  return std::move(search).Finish(links);
}

}  // namespace gpugate
