// The parts of an inventory that are read from /proc, /sys, /dev and /etc.

#ifndef GPUGATE_AGENT_INVENTORY_MACHINE_H_
#define GPUGATE_AGENT_INVENTORY_MACHINE_H_

#include "agent/inventory/facts.h"
#include "agent/inventory/packages.h"

namespace gpugate {

v1::Host ReadHost(const Site& site);

// Reads every fact of the driver except those that depend on which libcuda is loaded.
v1::Driver ReadDriver(const Site& site, const Packages& system_packages);

std::vector<v1::PciDevice> ReadPciDevices(const Root& root);

// Reads the driver's files in /proc. On a live machine that wakes each GPU, and hangs if the driver
// does.
std::vector<v1::Gpu> ReadGpus(const Root& root);

// Adds what sysfs knows of a GPU and `gpu` lacks.
void CompleteGpu(const Root& root, v1::Gpu& gpu);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_MACHINE_H_
