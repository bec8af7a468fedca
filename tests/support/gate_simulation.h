// Puts the gate through fleets whose noise is that of the recordings. Trials are always taken in
// consecutive blocks: shuffling them would hide the drift.

#ifndef GPUGATE_TESTS_SUPPORT_GATE_SIMULATION_H_
#define GPUGATE_TESTS_SUPPORT_GATE_SIMULATION_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

inline constexpr int kBlock = 8;
inline constexpr std::array kRecordedGpus = {"h100-b", "h200-a"};

// A recording with each measurement cut down to its median, which is all that the gate reads.
const std::vector<v1::Trial>& Medians(std::string_view recording);

// One recorded GPU against itself, with no second look. `slower` names a benchmark whose candidate
// is slowed by twice its tolerance, or is empty.
v1::Verdict JudgeBlocks(const std::string& baseline, size_t baseline_start,
                        const std::string& candidate, size_t candidate_start,
                        const std::string& slower = "");

struct SimulatedFleet {
  int nodes = 1;  // Of eight GPUs each, and of the two recorded models in turn.
  uint64_t seed = 0;
  // Whether a benchmark on a GPU is slower, by twice its tolerance.
  std::function<bool(int node, int gpu, const v1::Benchmark&)> slower =
      [](int, int, const v1::Benchmark&) { return false; };
};

// Judges the default stack, and has `measure` fill a new look for as long as there are suspects and
// looks left. Nodes are named by number.
using MeasureAgain = std::function<void(const std::set<int>& nodes,
                                        const std::set<std::string>& benchmarks, Side& look)>;
v1::Verdict JudgeWithRechecks(Evidence& evidence, const MeasureAgain& measure);

// A live gate: it measures its suspects again until it has decided or its budget is spent.
v1::Verdict JudgeLive(const SimulatedFleet& fleet);

struct Tally {
  void Add(const v1::Verdict& verdict) {
    ++total;
    ++outcomes[verdict.outcome()];
  }
  double Share(v1::Outcome outcome) const {
    return outcomes.contains(outcome) ? outcomes.at(outcome) / static_cast<double>(total) : 0;
  }

  int total = 0;
  std::map<v1::Outcome, int> outcomes;
};

struct BlockTallies {
  Tally unchanged;
  Tally slower;
  Tally slower_gpu_bound;
};

// Over every pair of blocks of the unchanged recordings that start `stride` apart and do not
// overlap.
BlockTallies TallyBlocks(size_t stride);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_GATE_SIMULATION_H_
