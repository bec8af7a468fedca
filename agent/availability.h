#ifndef GPUGATE_AGENT_AVAILABILITY_H_
#define GPUGATE_AGENT_AVAILABILITY_H_

#include <string>

#include "absl/status/statusor.h"
#include "agent/agent_options.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// The status of work that is turned down only for now.
inline absl::Status Busy(const std::string& why) { return absl::UnavailableError("busy: " + why); }
inline bool IsBusy(const absl::Status& status) { return status.message().starts_with("busy: "); }

// Why the node's GPUs are somebody else's just now, or empty if they are free. Asks the site's
// command, and then the driver, without making a context.
absl::StatusOr<std::string> WhyNodeIsBusy(const AgentOptions& options,
                                          const v1::Inventory& inventory);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_AVAILABILITY_H_
