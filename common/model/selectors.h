// Selectors are comma-separated terms, KEY=PATTERN or KEY!=PATTERN, all of which must hold.

#ifndef GPUGATE_COMMON_MODEL_SELECTORS_H_
#define GPUGATE_COMMON_MODEL_SELECTORS_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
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
  int stack_id = 0;  // Equal for equal stacks.
  const v1::Stack* stack = nullptr;
  // The names under which it is the baseline in force.
  std::vector<std::string> baselines;
};

// Keys are "driver", "cuda", "cublas", "cudnn", "nccl", "stack", "run" and "baseline".
class TrialSelector {
 public:
  static absl::StatusOr<TrialSelector> Parse(std::string_view text);

  bool Matches(const TrialSet& trials) const;

  // The run, if the selector names exactly one.
  std::optional<int> OnlyRun() const;

 private:
  std::vector<SelectorTerm> terms_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_SELECTORS_H_
