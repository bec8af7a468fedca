#ifndef GPUGATE_AGENT_INVENTORY_INVENTORY_H_
#define GPUGATE_AGENT_INVENTORY_INVENTORY_H_

#include <filesystem>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/inventory/stacks.h"
#include "agent/trials/runner_process.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// Reads files and runs nothing. What is missing, cut short or oddly worded is left unknown.
v1::Inventory ReadInventory(const Site& site, const std::vector<StackConfig>& configs = {});

// Reads this machine, in the runner's environment, while a runner probes the driver. If the runner
// hangs, only the facts that it would have added are missing.
absl::StatusOr<v1::Inventory> TakeInventory(const RunnerOptions& runner,
                                            const std::vector<StackConfig>& configs);

// Replaces what was inferred of the driver and the GPUs with what a runner found.
void ApplyProbe(const runner::v1::Machine& machine, v1::Inventory& inventory);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_INVENTORY_H_
