#ifndef GPUGATE_COMMON_MODEL_PATTERNS_H_
#define GPUGATE_COMMON_MODEL_PATTERNS_H_

#include <algorithm>
#include <string>

namespace gpugate {

// Shell-style matching with *, ? and [...]; * also matches "/".
bool MatchesGlob(const std::string& pattern, const std::string& text);

// As MatchesGlob, and a pattern also takes in what lies under it: "gemm" matches "gemm/bf16/8192".
bool MatchesBenchmark(const std::string& pattern, const std::string& name);

// "memory/copy" for "memory/copy@512MiB", which shrank to fit its GPU.
inline std::string WithoutSmallerSize(const std::string& name) {
  return name.substr(0, name.find('@'));
}

template <typename Patterns>
bool MatchesAnyBenchmark(const Patterns& patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return MatchesBenchmark(pattern, name); });
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_PATTERNS_H_
