#include "common/model/stack_settings.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/model/patterns.h"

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
