#ifndef GPUGATE_COMMON_MODEL_SUITE_FILE_H_
#define GPUGATE_COMMON_MODEL_SUITE_FILE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpugate {

struct Suite {
  std::string name;
  std::vector<std::string> patterns;
  bool built_in = true;

  // For a RunSpec or a RolloutSpec.
  template <typename Spec>
  void PutInto(Spec& spec) const {
    spec.set_suite(name);
    if (!built_in) spec.mutable_suite_patterns()->Assign(patterns.begin(), patterns.end());
  }
};

// `word` is a built-in suite or a YAML file, which may be relative to `folder`.
absl::StatusOr<Suite> FindSuite(const std::string& word, const std::filesystem::path& folder = {});

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_SUITE_FILE_H_
