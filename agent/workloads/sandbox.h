// Keeps a workload from the agent's credentials, with the kernel's Landlock, which needs no
// privileges.

#ifndef GPUGATE_AGENT_WORKLOADS_SANDBOX_H_
#define GPUGATE_AGENT_WORKLOADS_SANDBOX_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/unique_fd.h"

namespace gpugate {

// Rules under which every file can be read but `secret_paths`. With none of those, there are no
// rules, and the descriptor is not valid. A file that is made later cannot be read either, if it
// lies directly in a folder above a secret.
absl::StatusOr<UniqueFd> PrepareSandbox(const std::vector<std::string>& secret_paths);

// Binds this process and its descendants for good. They also cannot look into any other process.
bool EnterSandbox(const UniqueFd& rules);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_SANDBOX_H_
