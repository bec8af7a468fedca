#include "agent/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/patterns.h"
#include "common/text.h"

namespace gpugate {
namespace {

constexpr std::array kSettings = {"CUDA_*", "NCCL_*", "CUBLAS*", "CUDNN_*", "NVIDIA_TF32_OVERRIDE"};

// These choose GPUs, say where things are, label a container image, or must not be stored.
constexpr std::array kNotSettings = {"CUDA_VISIBLE_DEVICES",
                                     "CUDA_DEVICE_ORDER",
                                     "*_HOME",
                                     "*_PATH",
                                     "*_ROOT",
                                     "*_DIR",
                                     "*_VERSION",
                                     "*TOKEN*",
                                     "*SECRET*",
                                     "*PASSWORD*",
                                     "*_KEY"};

}  // namespace

Environment CurrentEnvironment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    environment.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  return environment;
}

absl::StatusOr<Environment> ParseAssignments(const std::vector<std::string>& words,
                                             std::string_view flag) {
  Environment assignments;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " \"", word, "\" is not KEY=VALUE"));
    }
    assignments[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return assignments;
}

Environment StackSettings(const Environment& environment) {
  Environment settings;
  for (const auto& [name, value] : environment) {
    const auto matches = [&](const char* pattern) { return MatchesGlob(pattern, name); };
    if (std::ranges::any_of(kSettings, matches) && std::ranges::none_of(kNotSettings, matches)) {
      settings[Printable(name)] = Printable(value);
    }
  }
  return settings;
}

}  // namespace gpugate
