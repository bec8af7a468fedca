#ifndef GPUGATE_AGENT_DAEMON_CONFIG_H_
#define GPUGATE_AGENT_DAEMON_CONFIG_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/inventory/stacks.h"

namespace gpugate {

// The stacks that an agent's config file adds. docs/stacks.md has the format.
absl::StatusOr<std::vector<StackConfig>> LoadStackConfigs(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_CONFIG_H_
