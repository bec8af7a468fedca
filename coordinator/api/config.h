#ifndef GPUGATE_COORDINATOR_API_CONFIG_H_
#define GPUGATE_COORDINATOR_API_CONFIG_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/rollout_config.h"
#include "coordinator/webhooks/webhook.h"

namespace gpugate {

// The file of `gpugate-coordinator --config`: what the coordinator may do outside itself. No caller
// of the API can change it.
struct Config {
  std::vector<Webhook> notify;
  RolloutConfig rollout;
};

// Paths in the file are relative to its folder.
absl::StatusOr<Config> LoadConfig(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_API_CONFIG_H_
