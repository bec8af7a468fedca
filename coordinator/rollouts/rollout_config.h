#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_CONFIG_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_CONFIG_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "common/base/yaml.h"

namespace gpugate {

class Backend;

// How the coordinator acts on nodes: the section `rollout` of its config file. By default it does
// not.
struct RolloutConfig {
  // A relative path is taken from `folder`.
  static absl::StatusOr<RolloutConfig> Read(const Yaml& section,
                                            const std::filesystem::path& folder);

  // `backend` is a v1::RolloutBackend.
  bool ActsThrough(int backend) const;

  // Reads the file of commands anew, so that a mended one needs no restart.
  absl::StatusOr<std::shared_ptr<Backend>> OpenBackend() const;

  std::filesystem::path commands;
  bool kubernetes = false;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_CONFIG_H_
