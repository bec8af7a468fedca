#ifndef GPUGATE_AGENT_DAEMON_LABELS_H_
#define GPUGATE_AGENT_DAEMON_LABELS_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "common/base/environment.h"
#include "gpugate/v1/agent_service.pb.h"

namespace gpugate {

// The KEY=VALUE lines of `file`, which need not exist or be named, with `fixed` on top.
absl::StatusOr<v1::Labels> LoadLabels(Environment fixed, const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_LABELS_H_
