#ifndef GPUGATE_GATE_RUN_SELECTION_H_
#define GPUGATE_GATE_RUN_SELECTION_H_

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selectors.h"

namespace gpugate {

inline constexpr std::string_view kDefaultBaseline = "default";

// Of each suite, so that a gate takes no longer as history grows.
inline constexpr size_t kMostRunsPerSide = 8;

// Empty if the stack lacks the component.
std::string VersionIn(const v1::Stack& stack, const std::string& component);

// Which of the baseline's stacks a candidate's is compared with: the one of its name, or else the
// only one. Empty if there is none, and an error if there are several to choose from.
absl::StatusOr<std::string> ChooseBaselineStack(const std::string& candidate,
                                                const std::set<std::string>& baseline);

// The trials of one node that face each other. Each side is of one stack, oldest first, and either
// may be empty.
struct RunChoice {
  std::string stack;  // The candidate's name for it.
  std::vector<const TrialSet*> baseline;
  std::vector<const TrialSet*> candidate;
  // What the selectors matched and the gate passes over: suites of the baseline that the candidate
  // lacks, and runs of the candidate that had settings of their own.
  std::set<std::string> other_suites;
};

// Chooses from one node's `history`, which is oldest first. Stacks are paired by name, and of
// those that share a name, a side takes the latest. A trial is never on both sides: it goes to the
// baseline, unless the candidate names its run. Fails if the pairing is ambiguous.
absl::StatusOr<std::vector<RunChoice>> SelectRuns(std::span<const TrialSet> history,
                                                  const TrialSelector& baseline,
                                                  const TrialSelector& candidate);

// What a schedule judges `latest` against: the baseline in force for its suite, under the name of
// its stack or the default one. Null if there is none.
const TrialSet* BaselineOf(const TrialSet& latest, std::span<const TrialSet> history);

// The other runs on the candidate's driver and stack that may hold a fault which still stands.
// `gpus` is how many the baseline has. The candidate of `choice` must not be empty.
std::vector<const TrialSet*> RunsToRemember(std::span<const TrialSet> history,
                                            const RunChoice& choice, const TrialSelector& candidate,
                                            int gpus);

// The verdict that failed the stack of `set`, if no person has since dismissed its run or accepted
// a baseline on that stack. Otherwise zero.
int VerdictAgainstStack(const TrialSet& set, std::span<const TrialSet> history);

// Of each suite, the latest run, if the node did not finish it.
std::vector<const TrialSet*> UnfinishedRuns(const std::vector<const TrialSet*>& sets);

}  // namespace gpugate

#endif  // GPUGATE_GATE_RUN_SELECTION_H_
