// Finds slow nodes and links from the time of an all-reduce between pairs of like nodes. Pure.

#ifndef GPUGATE_COORDINATOR_RUNS_LINKS_H_
#define GPUGATE_COORDINATOR_RUNS_LINKS_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// One round finds the suspects, and two try each of them with healthy partners. The fourth is for
// when healthy partners are few.
inline constexpr int kMostSearchRounds = 4;

// A pair is slow if it takes this much longer than the pair at the first quartile.
inline constexpr double kLinkTolerance = 0.15;

using NodePair = std::pair<std::string, std::string>;  // In name order.

struct PairResult {
  int round = 0;
  NodePair nodes;
  std::optional<double> seconds;  // Absent if the collective failed.
};

// Disjoint pairs for `round`, from 1, given the results of the rounds before. None once the search
// is over.
std::vector<NodePair> PlanSearchRound(std::span<const std::string> nodes,
                                      std::span<const PairResult> results, int round);

int ExhaustiveRounds(size_t nodes);

// Over ExhaustiveRounds, every pair comes once.
std::vector<NodePair> PlanExhaustiveRound(std::span<const std::string> nodes, int round);

v1::LinkReport JudgeLinks(std::span<const std::string> nodes, std::span<const PairResult> results);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_RUNS_LINKS_H_
