#ifndef GPUGATE_GATE_LINEAGE_H_
#define GPUGATE_GATE_LINEAGE_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/model/node_facts.h"
#include "gate/run_summary.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// The runs of one node that measure the same thing, oldest first: one suite on one named stack.
struct Lineage {
  struct Run {
    int id = 0;
    absl::Time time;
    std::vector<FactChange> changes;  // Since the run before.
  };

  std::string node;
  std::vector<Run> runs;
};

// Sorts one node's runs, which are oldest first, into the runs of each lineage.
std::vector<std::vector<const SummarisedRun*>> SplitIntoLineages(
    const std::vector<SummarisedRun>& runs);

// `records` is the node's stack history, for what trials do not say, such as its kernel.
Lineage DescribeLineage(const std::vector<const SummarisedRun*>& runs,
                        const std::vector<v1::StackRecord>& records);

}  // namespace gpugate

#endif  // GPUGATE_GATE_LINEAGE_H_
