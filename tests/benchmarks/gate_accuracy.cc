// Prints the accuracy tables of docs/gate.md, from seeded simulations.
// Usage: gate-accuracy                       the quick suite, in a few minutes
//        gate-accuracy NODES GATES [ROW...]  the full suite across a reboot; rows count from 1

#include <algorithm>
#include <functional>
#include <iostream>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/support/gate_simulation.h"
#include "tests/support/reboot_cases.h"
#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

void Print(const std::string& name, const Tally& tally) {
  std::cout << absl::StrFormat("| %s | %d | %.2f%% | %.2f%% | %.2f%% |\n", name, tally.total,
                               100 * tally.Share(v1::OUTCOME_PASS),
                               100 * tally.Share(v1::OUTCOME_FAIL),
                               100 * tally.Share(v1::OUTCOME_INCONCLUSIVE))
            << std::flush;
}

void RecordedBlocks() {
  const BlockTallies tallies = TallyBlocks(/*stride=*/1);
  Print("Recorded blocks: nothing changed", tallies.unchanged);
  Print("Recorded blocks: one benchmark slower", tallies.slower);
  Print("Recorded blocks: one GPU-bound benchmark slower", tallies.slower_gpu_bound);
  Tally real;
  for (const std::string gpu : kRecordedGpus) {
    for (const char* setting :
         {"/tf32-off", "/one-connection", "/launch-blocking", "/eager-loading"}) {
      for (size_t before = 0; before + kBlock <= Medians(gpu + "/unchanged").size(); ++before) {
        for (size_t after = 0; after + kBlock <= Medians(gpu + setting).size(); ++after) {
          real.Add(JudgeBlocks(gpu + "/unchanged", before, gpu + setting, after));
        }
      }
    }
  }
  Print("Recorded blocks: the four real slowdowns", real);
}

// The seed's turn among the benchmarks.
std::string BenchmarkFor(uint64_t seed, bool gpu_bound_only) {
  std::vector<std::string> names;
  for (const v1::Measurement& measurement : Medians("h100-b/unchanged").front().measurements()) {
    if (!gpu_bound_only || measurement.benchmark().bound() == v1::BOUND_GPU)
      names.push_back(measurement.benchmark().name());
  }
  return names[seed / 2 % names.size()];
}

// A failure counts only if it names what was slowed.
void Fleets(const std::string& name, int nodes, int cases, bool gpu_bound_only,
            const std::function<bool(int, int)>& affected) {
  Tally tally;
  for (uint64_t seed = 0; std::cmp_less(seed, cases); ++seed) {
    const std::string slowed = BenchmarkFor(seed, gpu_bound_only);
    v1::Verdict verdict =
        JudgeLive({.nodes = nodes,
                   .seed = seed,
                   .slower = [&](int node, int gpu, const v1::Benchmark& benchmark) {
                     return affected && benchmark.name() == slowed && affected(node, gpu);
                   }});
    if (affected && verdict.outcome() == v1::OUTCOME_FAIL && !Regressed(verdict).contains(slowed))
      verdict.set_outcome(v1::OUTCOME_INCONCLUSIVE);
    tally.Add(verdict);
  }
  Print(absl::StrCat("Fleet of ", nodes, ": ", name), tally);
}

void QuickSuite() {
  std::cout << "| Case | Cases | Pass | Fail | Inconclusive |\n|---|---|---|---|---|\n";
  RecordedBlocks();
  const auto all = [](int /*node*/, int /*gpu*/) { return true; };
  for (const auto& [nodes, cases] : {std::pair(1, 2800), std::pair(8, 1008), std::pair(1000, 14)}) {
    Fleets("nothing changed", nodes, cases, false, nullptr);
    Fleets("one benchmark slower", nodes, cases, false, all);
  }
  Fleets("one model slower", 8, 280, false, [](int node, int /*gpu*/) { return node % 2 == 0; });
  Fleets("one GPU in 8,000 slower, GPU-bound", 1000, 16, true,
         [](int node, int gpu) { return node == 617 && gpu == 5; });
}

void FullSuite(int nodes, int gates, const std::set<std::string>& rows) {
  int number = 0;
  for (const RebootCase& row : RebootCases()) {
    if (!rows.contains(absl::StrCat(++number)) && !rows.empty()) continue;
    const RebootTally tally = TallyCase(row, nodes, gates);
    Print(absl::StrFormat("Fleet of %d: %s (said so in %d)", nodes, row.name, tally.said_so),
          tally);
  }
}

}  // namespace
}  // namespace gpugate

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  int nodes = 0;
  int gates = 0;
  if (words.empty()) {
    gpugate::QuickSuite();
  } else if (words.size() >= 2 && absl::SimpleAtoi(words[0], &nodes) &&
             absl::SimpleAtoi(words[1], &gates) && nodes >= 4) {
    gpugate::FullSuite(nodes, gates, {words.begin() + 2, words.end()});
  } else {
    std::cerr << "usage: gate-accuracy [NODES GATES [ROW...]], with at least 4 nodes\n";
    return 2;
  }
}
