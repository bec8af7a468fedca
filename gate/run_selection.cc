#include "gate/run_selection.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gpugate {
namespace {

using Sets = std::vector<const TrialSet*>;
using ByStackName = std::map<std::string, Sets>;

void KeepLatestStack(Sets& sets) {
  if (sets.empty()) return;
  std::erase_if(sets, [latest = sets.back()->stack_id](const TrialSet* set) {
    return set->stack_id != latest;
  });
  if (sets.size() > kMostRunsPerSide) sets.erase(sets.begin(), sets.end() - kMostRunsPerSide);
}

// A larger suite in the baseline would make a smaller candidate look incomplete.
void PreferSameSuites(Sets& baseline, const Sets& candidate) {
  const auto other_suite = [&](const TrialSet* set) {
    return std::ranges::count(candidate, set->suite, &TrialSet::suite) == 0;
  };
  if (!std::ranges::all_of(baseline, other_suite)) std::erase_if(baseline, other_suite);
}

RunChoice Match(const std::string& stack, Sets baseline, Sets candidate) {
  KeepLatestStack(candidate);
  PreferSameSuites(baseline, candidate);
  KeepLatestStack(baseline);
  return {.stack = stack, .baseline = std::move(baseline), .candidate = std::move(candidate)};
}

std::string Names(const ByStackName& side) {
  return absl::StrJoin(side, ", ",
                       [](std::string* out, const auto& entry) { out->append(entry.first); });
}

}  // namespace

absl::StatusOr<std::vector<RunChoice>> SelectRuns(std::span<const TrialSet> history,
                                                  const TrialSelector& baseline,
                                                  const TrialSelector& candidate) {
  const bool candidate_first = candidate.OnlyRun() && !baseline.OnlyRun();
  ByStackName before;
  ByStackName after;
  for (const TrialSet& set : history) {
    const bool is_candidate = candidate.Matches(set);
    if (baseline.Matches(set) && !(is_candidate && candidate_first)) {
      before[set.stack->name()].push_back(&set);
    } else if (is_candidate) {
      after[set.stack->name()].push_back(&set);
    }
  }

  std::vector<RunChoice> choices;
  if (after.empty()) {
    for (const auto& [name, sets] : before) choices.push_back(Match(name, sets, {}));
  }
  for (const auto& [name, sets] : after) {
    if (before.contains(name)) {
      choices.push_back(Match(name, before[name], sets));
    } else if (before.size() <= 1) {
      choices.push_back(Match(name, before.empty() ? Sets() : before.begin()->second, sets));
    } else {
      return absl::InvalidArgumentError(absl::StrFormat(
          "on %s, the candidate's stack %s could be compared with any of %s; add stack=NAME to the "
          "baseline",
          history.front().node, name, Names(before)));
    }
  }
  return choices;
}

}  // namespace gpugate
