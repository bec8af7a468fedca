#ifndef GPUGATE_GATE_EVIDENCE_H_
#define GPUGATE_GATE_EVIDENCE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "gate/side.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Like nodes whose stack did not change, measured at the same times as a baseline and its
// candidate.
struct ControlSides {
  Side baseline;
  Side candidate;
  std::map<int, Side> rechecks;  // By run. Each was begun just before the looks that it serves.
};

// One stack, before and after.
struct Sides {
  // May hold nodes that are not being judged: their GPUs stand in for those with no baseline.
  Side baseline;
  Side candidate;
  std::vector<Side> rechecks;  // Fresh trials of the suspects, one Side for each look.
  Side recheck_partners;       // The baseline's halves of the pairs in those looks.
  // Other runs on the candidate's stack, cut down to the faults that still stand.
  Side remembered;
  // Of the nodes that have accepted another baseline since.
  Side first_baseline;
  std::optional<ControlSides> controls;  // Set if they were wanted, even if none was found.
};

// A run of the candidate that a node did not finish.
struct UnfinishedRun {
  std::string node;
  int run = 0;
  std::string how_far;  // "it made 3 of 8 trials: its agent went away".
};

// What a node last told the coordinator.
struct NodeReport {
  bool online = false;
  bool left_cleanly = false;
  absl::Time time;
  std::string cuda_error;
  // Nothing if the candidate came from a file, which may name GPUs in its own way.
  std::optional<std::vector<v1::Gpu>> gpus;
  // What a trial on each of the candidate's stacks would load now. One that is gone is absent.
  std::map<std::string, v1::Stack> stacks;
};

// What the gate expects, and what there is to tick it off with.
struct Evidence {
  std::map<std::string, Sides> stacks;  // By the name of the candidate's stack.
  // Without candidate trials from each of these, there is no pass.
  std::set<std::string> expected_nodes;
  // Stacks of the baseline that the candidate should have had too.
  std::set<std::string> unmeasured_stacks;
  // The sides share no node, as on a pool of CI machines, and must match model for model.
  bool other_machines = false;

  // How the user narrowed the candidate's run: to these patterns, or to each node's first GPUs.
  std::vector<std::string> only_benchmarks;
  bool only_first_gpus = false;

  std::vector<UnfinishedRun> unfinished_runs;
  // By node, for a gate that is about the nodes as they are now.
  std::map<std::string, NodeReport> reports;
  // Nodes whose trials were made by an agent, which can make more.
  std::set<std::string> measurable_nodes;
  // Benchmarks of the nodes' other suites. A floor for one of these is no typing mistake.
  std::set<std::string> other_benchmarks;

  // The models' comparisons in gates of other nodes that made the same change beside controls.
  std::vector<v1::Comparison> earlier_waves;

  // What whoever gathered the evidence found on the way. They go into the verdict as they are.
  std::vector<v1::Remark> caveats;
  std::vector<v1::Remark> missing;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_EVIDENCE_H_
