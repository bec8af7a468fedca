// A GPU that is split with MIG is measured as its instances.

#ifndef GPUGATE_AGENT_TRIALS_MIG_H_
#define GPUGATE_AGENT_TRIALS_MIG_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gpugate/v1/stack.pb.h"

namespace gpugate {

inline constexpr std::string_view kMigIsAlone = "a MIG instance cannot reach another GPU";

// Returns a Gpu for each MIG instance, or `gpu` itself if it has none. An instance's UUID changes
// whenever it is created again, as it is at each driver upgrade. So gpugate calls it
// "PARENT/PROFILE/PLACEMENT", and keeps the driver's UUID in the only entry of `mig_instances`.
inline std::vector<v1::Gpu> SplitIntoInstances(const v1::Gpu& gpu) {
  if (gpu.mig_instances().empty()) return {gpu};
  std::vector<v1::Gpu> parts;
  for (const v1::MigInstance& instance : gpu.mig_instances()) {
    v1::Gpu& part = parts.emplace_back(gpu);
    part.set_uuid(absl::StrCat(gpu.uuid(), "/", instance.profile(), "/", instance.placement()));
    part.set_model(absl::StrCat(gpu.model(), " MIG ", instance.profile()));
    part.set_memory_bytes(instance.memory_bytes());
    part.set_hidden(instance.hidden());
    part.clear_mig_instances();
    *part.add_mig_instances() = instance;
  }
  return parts;
}

// The UUID by which CUDA and NVML know a result of SplitIntoInstances.
inline const std::string& DriversUuid(const v1::Gpu& gpu) {
  return gpu.mig_instances().empty() ? gpu.uuid() : gpu.mig_instances(0).uuid();
}

// The whole GPU that `uuid` is, or is part of.
inline std::string ParentOf(const std::string& uuid) { return uuid.substr(0, uuid.find('/')); }

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_MIG_H_
