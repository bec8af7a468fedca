// What another driver would break on a node, worked out before that driver is installed.

#ifndef GPUGATE_AGENT_DOCTOR_DRIVER_CHANGE_H_
#define GPUGATE_AGENT_DOCTOR_DRIVER_CHANGE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

struct DriverChange {
  std::string version;  // A whole version, or its first parts.
  // Whoever installs the driver is expected to install its fabric manager too, as in a rollout.
  bool with_fabric_manager = false;
};

// InvalidArgument unless `version` looks like a driver's. The message names the flag --driver.
absl::Status CheckDriverVersion(const std::string& version);

// Assumes that the kernel module keeps its flavour. Leaves out what is among the stack's findings
// already, except a GPU that the new driver cannot drive. Reads nothing but `inventory`, which may
// come from an older agent and lack even its stacks.
std::vector<v1::Finding> WhatWouldBreak(const DriverChange& change, const v1::Inventory& inventory,
                                        const std::string& stack);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_DRIVER_CHANGE_H_
