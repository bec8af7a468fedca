// The parts of NVIDIA's driver that are on disk, whether or not they are in use.

#ifndef GPUGATE_AGENT_INVENTORY_DRIVER_FILES_H_
#define GPUGATE_AGENT_INVENTORY_DRIVER_FILES_H_

#include <string>
#include <vector>

#include "agent/inventory/facts.h"
#include "agent/inventory/packages.h"

namespace gpugate {

// Adds the kernel modules, their source, the GSP firmware, the fabric manager and the driver's
// packages. `kernel` is the release of the running kernel, and may be empty.
void ReadDriverFiles(const Site& site, const Packages& system_packages, const std::string& kernel,
                     v1::Driver& driver);

// A container runtime may link a compat libcuda into the system's folder, where its path no longer
// shows what it is. This marks such a copy, and adds the host's libcuda if that lies beside it.
void RecogniseLinkedCompat(const Root& root, const v1::Inventory& inventory,
                           std::vector<v1::Library>& libraries);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_DRIVER_FILES_H_
