// The parts of an inventory that /proc, /sys, /dev and /etc tell.

#ifndef GPUGATE_AGENT_INVENTORY_MACHINE_H_
#define GPUGATE_AGENT_INVENTORY_MACHINE_H_

#include "agent/inventory/facts.h"
#include "agent/inventory/packages.h"

namespace gpugate {

v1::Host ReadHost(const Site& site);

// All but the facts that depend on which libcuda is loaded.
v1::Driver ReadDriver(const Site& site, const Packages& system_packages);

std::vector<v1::PciDevice> ReadPciDevices(const Root& root);

// From the driver's files in /proc. On a live machine they wake each GPU, and hang with the driver.
std::vector<v1::Gpu> ReadGpus(const Root& root);

// Adds what sysfs knows of a GPU and `gpu` lacks.
void CompleteGpu(const Root& root, v1::Gpu& gpu);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_MACHINE_H_
