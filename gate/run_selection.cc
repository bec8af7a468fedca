#include "gate/run_selection.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/model/node_facts.h"
#include "common/model/suite_key.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

using Sets = std::vector<const TrialSet*>;
using ByStackName = std::map<std::string, Sets>;

std::set<std::string> NamesIn(const ByStackName& side) {
  const auto names = std::views::keys(side);
  return {names.begin(), names.end()};
}

// Drops the sets that `is_lesser`, unless they are all that there is. Returns their suites.
std::set<std::string> PreferOthers(Sets& sets, const auto& is_lesser) {
  std::set<std::string> suites;
  if (std::ranges::all_of(sets, is_lesser)) return suites;
  for (const TrialSet* set : sets) {
    if (is_lesser(set)) suites.insert(set->suite);
  }
  std::erase_if(sets, is_lesser);
  return suites;
}

// Returns the suites of the runs that it passes over for their own settings.
std::set<std::string> KeepLatestStack(Sets& sets) {
  if (sets.empty()) return {};
  std::erase_if(sets, [latest = sets.back()->stack](const TrialSet* set) {
    return !DiffVersions(*set->stack, *latest).empty();
  });
  // An experiment with --env must not take the place of what the node really runs.
  std::set<std::string> experiments =
      PreferOthers(sets, [](const TrialSet* set) { return HasOwnSettings(set->suite); });
  std::erase_if(sets, [latest = sets.back()->stack_id](const TrialSet* set) {
    return set->stack_id != latest;
  });
  return experiments;
}

void KeepLatestRuns(Sets& sets) {
  std::map<std::string_view, Sets> by_suite;
  for (const TrialSet* set : sets) by_suite[set->suite].push_back(set);
  sets.clear();
  for (auto& [suite, runs] : by_suite) {
    PreferOthers(runs,
                 [](const TrialSet* set) { return set->gave_way || !set->dismissal.empty(); });
    sets.insert(sets.end(), runs.end() - std::min(runs.size(), kMostRunsPerSide), runs.end());
  }
  std::ranges::sort(sets);  // They point into the history.
}

RunChoice Match(const std::string& stack, Sets baseline, Sets candidate) {
  std::set<std::string> other_suites = KeepLatestStack(candidate);
  // A larger suite in the baseline would make a smaller candidate look incomplete.
  other_suites.merge(PreferOthers(baseline, [&](const TrialSet* set) {
    return std::ranges::count(candidate, set->suite, &TrialSet::suite) == 0;
  }));
  KeepLatestStack(baseline);
  KeepLatestRuns(baseline);
  KeepLatestRuns(candidate);
  return {.stack = stack,
          .baseline = std::move(baseline),
          .candidate = std::move(candidate),
          .other_suites = std::move(other_suites)};
}

// The partners of "links" change every round, so it is compared only when its run is named.
bool Selects(const TrialSelector& selector, const TrialSet& set) {
  return !set.recheck && selector.Matches(set) &&
         (selector.OnlyRun() || set.suite.substr(0, set.suite.find(',')) != kLinksSuite);
}

bool HasSettingsOf(const v1::Stack& stack, const v1::Stack& other) {
  return std::ranges::all_of(DiffFacts(other.settings(), stack.settings()),
                             [](const FactChange& change) { return change.before.empty(); });
}

}  // namespace

std::string VersionIn(const v1::Stack& stack, const std::string& component) {
  const auto version = stack.versions().find(component);
  return version == stack.versions().end() ? "" : version->second;
}

absl::StatusOr<std::string> ChooseBaselineStack(const std::string& candidate,
                                                const std::set<std::string>& baseline) {
  if (baseline.contains(candidate)) return candidate;
  if (baseline.size() <= 1) return baseline.empty() ? "" : *baseline.begin();
  return absl::InvalidArgumentError(
      absl::StrFormat("the candidate's stack %s could be compared with any of %s", candidate,
                      absl::StrJoin(baseline, ", ")));
}

absl::StatusOr<std::vector<RunChoice>> SelectRuns(std::span<const TrialSet> history,
                                                  const TrialSelector& baseline,
                                                  const TrialSelector& candidate) {
  const bool candidate_first = candidate.OnlyRun() && !baseline.OnlyRun();
  ByStackName before;
  ByStackName after;
  for (const TrialSet& set : history) {
    const bool is_candidate = Selects(candidate, set);
    if (Selects(baseline, set) && !(is_candidate && candidate_first)) {
      before[set.stack->name()].push_back(&set);
    } else if (is_candidate) {
      after[set.stack->name()].push_back(&set);
    }
  }

  std::vector<RunChoice> choices;
  if (after.empty()) {
    for (const auto& [name, sets] : before) choices.push_back(Match(name, sets, {}));
  }
  const std::set<std::string> names = NamesIn(before);
  for (const auto& [name, sets] : after) {
    const absl::StatusOr<std::string> other = ChooseBaselineStack(name, names);
    if (!other.ok()) {
      return absl::InvalidArgumentError(absl::StrFormat("on %s, %s; add stack=NAME to the baseline",
                                                        history.front().node,
                                                        other.status().message()));
    }
    choices.push_back(Match(name, before[*other], sets));
  }
  return choices;
}

const TrialSet* BaselineOf(const TrialSet& latest, std::span<const TrialSet> history) {
  for (const std::string_view name : {std::string_view(latest.stack->name()), kDefaultBaseline}) {
    ByStackName accepted;
    for (const TrialSet& set : history) {
      if (set.suite == latest.suite && std::ranges::count(set.baselines, name) > 0)
        accepted[set.stack->name()].push_back(&set);
    }
    const std::string chosen =
        ChooseBaselineStack(latest.stack->name(), NamesIn(accepted)).value_or("");
    if (accepted.contains(chosen)) return accepted[chosen].back();
  }
  return nullptr;
}

Sets RunsToRemember(std::span<const TrialSet> history, const RunChoice& choice,
                    const TrialSelector& candidate, int gpus) {
  const v1::Stack& stack = *choice.candidate.back()->stack;
  const int since = choice.baseline.empty() ? 0 : choice.baseline.front()->run;
  Sets sets;
  std::string driver;
  for (const TrialSet& set : history) {
    if (set.stack->name() != stack.name()) continue;
    // A node that has lost every GPU may name no driver. It then still had the one before.
    if (set.fewest_gpus > 0 || set.stack->versions().contains("driver"))
      driver = VersionIn(*set.stack, "driver");
    const bool is_suspect = set.has_failures || (set.fewest_gpus < gpus && set.run > since);
    const bool is_on_stack = driver == VersionIn(stack, "driver") &&
                             (candidate.Matches(set) || HasSettingsOf(stack, *set.stack));
    // A person who made it a baseline has seen its failures, and that is on record.
    const bool is_settled = !set.dismissal.empty() || set.was_accepted;
    if (is_suspect && is_on_stack && !is_settled && std::ranges::count(choice.candidate, &set) == 0)
      sets.push_back(&set);
  }
  return sets;
}

int VerdictAgainstStack(const TrialSet& set, std::span<const TrialSet> history) {
  int verdict = 0;
  for (const TrialSet& other : history) {
    if (other.stack->name() != set.stack->name() || !HasSettingsOf(*set.stack, *other.stack) ||
        !DiffVersions(*other.stack, *set.stack).empty())
      continue;
    // A user's program also fails when its own code changes.
    if (other.suite != set.suite && (other.suite.starts_with(kWorkloadSuitePrefix) ||
                                     set.suite.starts_with(kWorkloadSuitePrefix)))
      continue;
    if (other.was_accepted) {
      verdict = 0;
    } else if (other.failed_verdict != 0 && other.dismissal.empty()) {
      verdict = other.failed_verdict;
    }
  }
  return verdict;
}

Sets UnfinishedRuns(const Sets& sets) {
  Sets unfinished;
  std::set<std::string_view> suites;
  for (const TrialSet* set : sets | std::views::reverse) {
    if (suites.insert(set->suite).second && !set->finished) unfinished.push_back(set);
  }
  return unfinished;
}

}  // namespace gpugate
