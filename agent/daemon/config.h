#ifndef GPUGATE_AGENT_DAEMON_CONFIG_H_
#define GPUGATE_AGENT_DAEMON_CONFIG_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/inventory/stacks.h"
#include "agent/trials/workload_config.h"

namespace gpugate {

// What an agent's config file adds. docs/stacks.md and docs/workloads.md have the format.
struct AgentConfig {
  std::vector<StackConfig> stacks;
  std::vector<WorkloadConfig> workloads;
};

absl::StatusOr<AgentConfig> LoadAgentConfig(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_CONFIG_H_
