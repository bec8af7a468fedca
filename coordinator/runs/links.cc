#include "coordinator/runs/links.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

namespace gpugate {
namespace {

// A node is named only if it is slow with this many healthy partners. One slow pair could be due to
// the link between the two, or to chance.
constexpr size_t kPartnersToConvict = 2;

NodePair Ordered(const std::string& a, const std::string& b) { return std::minmax(a, b); }

// A pair is as slow as its slower node, so one fast pair clears both.
class Findings {
 public:
  explicit Findings(std::span<const PairResult> results) {
    std::vector<double> times;
    for (const PairResult& result : results) {
      if (result.seconds) times.push_back(*result.seconds);
    }
    // A lone time has nothing to be compared with.
    if (times.size() < 2) return;
    std::ranges::sort(times);
    healthy_seconds_ = times[(times.size() - 1) / 4];
    for (const PairResult& result : results) {
      if (!IsSlow(result)) healthy_.insert({result.nodes.first, result.nodes.second});
    }
    for (const PairResult& result : results) {
      const auto& [a, b] = result.nodes;
      if (IsHealthy(a) != IsHealthy(b))
        witnesses_[IsHealthy(a) ? b : a].insert(IsHealthy(a) ? a : b);
    }
  }

  bool IsSlow(const PairResult& result) const {
    return !result.seconds || (healthy_seconds_ > 0 && Slowdown(*result.seconds) > kLinkTolerance);
  }
  double Slowdown(double seconds) const { return (seconds / healthy_seconds_) - 1; }
  bool IsHealthy(const std::string& node) const { return healthy_.contains(node); }
  bool IsConvicted(const std::string& node) const {
    const auto witnesses = witnesses_.find(node);
    return witnesses != witnesses_.end() && witnesses->second.size() >= kPartnersToConvict;
  }

 private:
  double healthy_seconds_ = 0;
  std::set<std::string> healthy_;
  std::map<std::string, std::set<std::string>> witnesses_;  // Its healthy partners, by suspect.
};

// Never brings the same two together again.
class CohortBuilder {
 public:
  explicit CohortBuilder(std::span<const PairResult> results) {
    for (const PairResult& result : results) tried_.insert(result.nodes);
  }

  // Takes those that it pairs out of both lists, which may be the same one.
  void Match(std::list<std::string>& seekers, std::list<std::string>& partners) {
    for (auto seeker = seekers.begin(); seeker != seekers.end();) {
      const auto partner = std::ranges::find_if(partners, [&](const std::string& other) {
        return other != *seeker && !tried_.contains(Ordered(*seeker, other));
      });
      if (partner == partners.end()) {
        ++seeker;
        continue;
      }
      pairs_.push_back(Ordered(*seeker, *partner));
      partners.erase(partner);
      seeker = seekers.erase(seeker);
    }
  }

  const std::vector<NodePair>& pairs() const { return pairs_; }

 private:
  std::set<NodePair> tried_;
  std::vector<NodePair> pairs_;
};

}  // namespace

std::vector<NodePair> PlanSearchRound(std::span<const std::string> nodes,
                                      std::span<const PairResult> results, int round) {
  if (round > kMostSearchRounds) return {};
  const Findings findings(results);
  std::list<std::string> suspects;
  std::list<std::string> healthy;
  for (const std::string& node : nodes) {
    if (!findings.IsConvicted(node))
      (findings.IsHealthy(node) ? healthy : suspects).push_back(node);
  }
  CohortBuilder matchmaker(results);
  matchmaker.Match(suspects, healthy);
  matchmaker.Match(suspects, suspects);
  // If most pairs had a slow node in the first round, those pairs looked healthy. Pairing the
  // healthy nodes anew reveals that.
  if (round == 2) matchmaker.Match(healthy, healthy);
  return matchmaker.pairs();
}

int ExhaustiveRounds(size_t nodes) { return static_cast<int>(nodes - 1 + (nodes % 2)); }

// The circle method of a round-robin tournament. One node stays fixed, and the others rotate by one
// place in each round. With an odd count there is no fixed node, and one node sits out each round.
std::vector<NodePair> PlanExhaustiveRound(std::span<const std::string> nodes, int round) {
  const int circle = ExhaustiveRounds(nodes.size());
  if (round > circle) return {};
  std::vector<NodePair> pairs;
  if (nodes.size() % 2 == 0) pairs.push_back(Ordered(nodes[round - 1], nodes.back()));
  for (int step = 1; step <= circle / 2; ++step) {
    pairs.push_back(
        Ordered(nodes[(round - 1 + step) % circle], nodes[(round - 1 + circle - step) % circle]));
  }
  return pairs;
}

v1::LinkReport JudgeLinks(std::span<const std::string> nodes, std::span<const PairResult> results) {
  const Findings findings(results);
  v1::LinkReport report;
  for (const std::string& node : nodes) {
    if (findings.IsHealthy(node)) {
      report.add_healthy_nodes(node);
    } else if (findings.IsConvicted(node)) {
      report.add_slow_nodes(node);
    } else {
      report.add_undecided_nodes(node);
    }
  }
  for (const PairResult& result : results) {
    report.set_rounds(std::max(report.rounds(), result.round));
    if (!findings.IsSlow(result)) continue;
    const auto& [a, b] = result.nodes;
    v1::SlowPair& pair = findings.IsHealthy(a) && findings.IsHealthy(b) ? *report.add_slow_links()
                                                                        : *report.add_slow_pairs();
    pair.add_nodes(a);
    pair.add_nodes(b);
    if (result.seconds) pair.set_slowdown(findings.Slowdown(*result.seconds));
  }
  return report;
}

}  // namespace gpugate
