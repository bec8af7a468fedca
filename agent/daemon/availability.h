#ifndef GPUGATE_AGENT_DAEMON_AVAILABILITY_H_
#define GPUGATE_AGENT_DAEMON_AVAILABILITY_H_

#include <string>

#include "absl/status/statusor.h"
#include "agent/daemon/agent_options.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// Why the node's GPUs are somebody else's just now, or empty if they are free. Asks the site's
// command, and then the driver, without making a context.
absl::StatusOr<std::string> WhyNodeIsBusy(const AgentOptions& options,
                                          const v1::Inventory& inventory);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_AVAILABILITY_H_
