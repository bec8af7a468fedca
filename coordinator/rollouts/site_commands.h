#ifndef GPUGATE_COORDINATOR_ROLLOUTS_SITE_COMMANDS_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_SITE_COMMANDS_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "coordinator/rollouts/backend.h"

namespace gpugate {

// The back end that runs a site's own commands. docs/rollout.md has the file's form.
absl::StatusOr<std::unique_ptr<Backend>> LoadSiteCommands(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_SITE_COMMANDS_H_
