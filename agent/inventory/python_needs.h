// What the packages of a Python environment need of NVIDIA's wheels and libraries.

#ifndef GPUGATE_AGENT_INVENTORY_PYTHON_NEEDS_H_
#define GPUGATE_AGENT_INVENTORY_PYTHON_NEEDS_H_

#include <string>
#include <vector>

#include "agent/inventory/loader.h"
#include "agent/inventory/python.h"

namespace gpugate {

// From the packages' metadata. Leaves out what applies to another platform, or to an extra that no
// installed package asks for.
std::vector<v1::WheelRequirement> FindWheelRequirements(const Root& root,
                                                        const PythonEnvironment& environment);

// The libraries that a package's binaries link to, and that neither `path` nor any package of the
// environment supplies. A folder of `path` that the loader does not search supplies nothing.
std::vector<v1::MissingLibrary> FindMissingLibraries(const Root& root,
                                                     const PythonEnvironment& environment,
                                                     const std::vector<SearchFolder>& path);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_PYTHON_NEEDS_H_
