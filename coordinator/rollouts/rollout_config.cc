#include "coordinator/rollouts/rollout_config.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "coordinator/rollouts/gpu_operator.h"
#include "coordinator/rollouts/site_commands.h"

namespace gpugate {

absl::StatusOr<RolloutConfig> RolloutConfig::Read(const Yaml& section,
                                                  const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const auto entries, section.Entries({"commands", "kubernetes"}));
  RolloutConfig config;
  for (const auto& [key, value] : entries) {
    ASSIGN_OR_RETURN(const std::string text, value.Text());
    if (key == "commands") {
      std::error_code ignored;
      config.commands = std::filesystem::absolute(folder / text, ignored);
      RETURN_IF_ERROR(LoadSiteCommands(config.commands).status());
    } else if (text == "true" || text == "false") {
      config.kubernetes = text == "true";
    } else {
      return value.Error("kubernetes is true or false");
    }
  }
  if (config.kubernetes && !config.commands.empty()) {
    return section.Error("a rollout goes through either commands or kubernetes, not both");
  }
  return config;
}

bool RolloutConfig::ActsThrough(int backend) const {
  return backend == v1::ROLLOUT_BACKEND_COMMANDS ? !commands.empty() : kubernetes;
}

absl::StatusOr<std::shared_ptr<Backend>> RolloutConfig::OpenBackend() const {
  if (!commands.empty()) return LoadSiteCommands(commands);
  if (!kubernetes) {
    return absl::FailedPreconditionError(
        "the coordinator does not act on nodes; give its --config file a section \"rollout\"");
  }
  ASSIGN_OR_RETURN(auto api, kubernetes::Connect("", ""));
  return GpuOperatorBackend(std::move(api));
}

}  // namespace gpugate
