#ifndef GPUGATE_GATE_EVIDENCE_H_
#define GPUGATE_GATE_EVIDENCE_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gate/side.h"

namespace gpugate {

// One stack, before and after.
struct Sides {
  // May hold nodes that are not being judged: their GPUs stand in for those with no baseline.
  Side baseline;
  Side candidate;
  std::vector<Side> rechecks;  // Fresh trials of the suspects, one Side for each look.
};

// Everything that a verdict rests on.
struct Evidence {
  std::map<std::string, Sides> stacks;  // By the name of the candidate's stack.
  // Without candidate trials from each of these, there is no pass.
  std::set<std::string> expected_nodes;
  // Stacks of the baseline that the candidate should have had too.
  std::set<std::string> unmeasured_stacks;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_EVIDENCE_H_
