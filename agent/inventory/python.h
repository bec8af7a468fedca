#ifndef GPUGATE_AGENT_INVENTORY_PYTHON_H_
#define GPUGATE_AGENT_INVENTORY_PYTHON_H_

#include <string>
#include <vector>

#include "agent/inventory/facts.h"
#include "agent/inventory/packages.h"

namespace gpugate {

// A conda environment, a virtual environment, or the system's own Python.
struct PythonEnvironment {
  std::string prefix;
  std::string python;  // Empty if it has no interpreter.
  std::vector<std::string> site_packages;
  Packages wheels;
  Packages conda_packages;  // Empty unless it is conda's.
  bool active = false;      // It is what `python3` runs.
};

// Looks in the usual places, in those that environment variables name, and in `more_prefixes`.
std::vector<PythonEnvironment> FindPythonEnvironments(
    const Site& site, const std::vector<std::string>& more_prefixes);

// Where wheels put NVIDIA's libraries, under each of an environment's site-packages.
std::vector<std::string> WheelLibraryFolders(const Root& root,
                                             const PythonEnvironment& environment);

// Where other packages, such as PyTorch, may carry libraries for their own use.
std::vector<std::string> BundledLibraryFolders(const Root& root,
                                               const PythonEnvironment& environment);

// The libraries that two wheels have both installed, so that one has overwritten the other.
std::vector<v1::WheelConflict> FindWheelConflicts(const Root& root,
                                                  const PythonEnvironment& environment);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_PYTHON_H_
