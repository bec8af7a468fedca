// Selectors are comma-separated terms, KEY=PATTERN or KEY!=PATTERN, all of which must hold.

#ifndef GPUGATE_COMMON_MODEL_SELECTORS_H_
#define GPUGATE_COMMON_MODEL_SELECTORS_H_

#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/period.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

struct SelectorTerm {
  std::string key;  // Empty for a bare pattern.
  std::string pattern;
  bool negated = false;

  // Whether any of `values` matches; if negated, whether none does.
  bool Holds(const std::vector<std::string>& values) const;
};

// Keys are labels, "model", and the components of the default stack, such as "driver". Bare
// patterns are node names, any one of which may match.
class NodeSelector {
 public:
  // The empty selector matches every node.
  static absl::StatusOr<NodeSelector> Parse(std::string_view text);

  bool Matches(const v1::Node& node) const;
  // Whether its name alone would match.
  bool Names(const v1::Node& node) const;
  // As Matches, but passes over the terms whose key the node has no value for.
  bool MayMatch(const v1::Node& node) const;
  bool Uses(std::string_view key) const;

  // The names that are spelt out in full. One that no node has is most likely a typing mistake.
  const std::set<std::string>& whole_names() const { return whole_names_; }
  // Whether no other node can match.
  bool OnlyWholeNames() const { return !whole_names_.empty() && name_patterns_.empty(); }

 private:
  std::set<std::string> whole_names_;
  std::vector<SelectorTerm> name_patterns_;
  std::vector<SelectorTerm> facts_;
};

// One node's trials of one run, on one stack: the unit that a trial selector chooses.
struct TrialSet {
  int run = 0;
  std::string node;
  std::string suite;
  absl::Time time;   // When its first trial began; if that is not known, when it was imported.
  int stack_id = 0;  // Equal for equal stacks.
  const v1::Stack* stack = nullptr;
  // The names under which it is the baseline in force.
  std::vector<std::string> baselines;
  // The names under which it was the node's first baseline for its suite.
  std::vector<std::string> first_baselines;
  bool was_accepted = false;  // As a baseline, at any time.
  bool recheck = false;
  bool finished = true;
  bool gave_way = false;  // A schedule's run that stopped because a job arrived.
  bool has_failures = false;
  int fewest_gpus = std::numeric_limits<int>::max();  // In any of its trials, where that is known.
  int failed_verdict = 0;                             // These two are as in v1::Task.
  std::string dismissal;
};

// Keys are "driver", "libcuda", "cuda", "cublas", "cudnn", "nccl", "stack", "run", "baseline" and
// "time", which takes a day or FROM..TO, and may also be written with <, <=, > or >=.
class TrialSelector {
 public:
  static absl::StatusOr<TrialSelector> Parse(std::string_view text);

  bool Matches(const TrialSet& trials) const;

  // The run, if the selector names exactly one.
  std::optional<int> OnlyRun() const;
  // The baseline, if the selector has that key.
  std::optional<std::string> BaselineName() const;
  bool Uses(std::string_view key) const;
  // Whether it asks for the version of a component, such as the driver.
  bool NamesVersion() const;
  // Whether it is "run=N" and nothing more.
  bool IsBareRun() const { return terms_.size() == 1 && OnlyRun(); }

 private:
  std::vector<SelectorTerm> terms_;
  std::vector<Period> periods_;  // One for each term; it matters only where the key is "time".
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_SELECTORS_H_
