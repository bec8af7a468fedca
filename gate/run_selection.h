#ifndef GPUGATE_GATE_RUN_SELECTION_H_
#define GPUGATE_GATE_RUN_SELECTION_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selectors.h"

namespace gpugate {

// So that a gate takes no longer as history grows.
inline constexpr size_t kMostRunsPerSide = 8;

// The trials of one node that face each other. Each side is of one stack, oldest first, and either
// may be empty.
struct RunChoice {
  std::string stack;  // The candidate's name for it.
  std::vector<const TrialSet*> baseline;
  std::vector<const TrialSet*> candidate;
};

// Chooses from one node's `history`, which is oldest first. Stacks are paired by name, and of
// those that share a name, a side takes the latest. A trial is never on both sides: it goes to the
// baseline, unless the candidate names its run. Fails if the pairing is ambiguous.
absl::StatusOr<std::vector<RunChoice>> SelectRuns(std::span<const TrialSet> history,
                                                  const TrialSelector& baseline,
                                                  const TrialSelector& candidate);

}  // namespace gpugate

#endif  // GPUGATE_GATE_RUN_SELECTION_H_
