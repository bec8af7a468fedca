#ifndef GPUGATE_COMMON_MODEL_SUITES_H_
#define GPUGATE_COMMON_MODEL_SUITES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

namespace gpugate {

inline constexpr std::string_view kDefaultSuite = "quick";
inline constexpr std::string_view kLinksSuite = "links";
inline constexpr std::string_view kSoakSuite = "soak";
inline constexpr std::string_view kImportedSuite = "imported";
// Before its name, for the suite of a command that `check` is given.
inline constexpr std::string_view kWorkloadSuitePrefix = "workload-";
inline constexpr std::string_view kDefaultStack = "default";
inline constexpr int kDefaultTrials = 8;
inline constexpr int kMostTrials = 1000;
// A gate that adds trials until it is certain, as it does for pairs and workloads, starts with so
// many.
inline constexpr int kFirstSequentialTrials = 3;

// Of one trial of a soak.
inline constexpr int kDefaultSoakSeconds = 60;
inline constexpr int kShortestSoakSeconds = 6;
inline constexpr int kLongestSoakSeconds = 24 * 3600;

// The benchmark patterns of a built-in suite. They apply in order, and one that starts with "!"
// takes benchmarks out again.
absl::StatusOr<std::vector<std::string>> SuitePatterns(std::string_view suite);

// A user's suite needs a name that no other kind of run has.
absl::Status CheckOwnSuiteName(std::string_view name);

// Those of a RunSpec or a RolloutSpec, which may bring its own.
template <typename Spec>
absl::StatusOr<std::vector<std::string>> SuitePatternsOf(const Spec& spec) {
  if (spec.suite_patterns().empty()) return SuitePatterns(spec.suite());
  RETURN_IF_ERROR(CheckOwnSuiteName(spec.suite()));
  return std::vector<std::string>(spec.suite_patterns().begin(), spec.suite_patterns().end());
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_SUITES_H_
