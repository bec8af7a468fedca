#ifndef GPUGATE_AGENT_INVENTORY_STACKS_H_
#define GPUGATE_AGENT_INVENTORY_STACKS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/inventory/python.h"
#include "agent/trials/own_libraries.h"

namespace gpugate {

// A stack that the user names, beside those that are found.
struct StackConfig {
  std::string name;
  std::string root;  // A toolkit, a Python environment, or any folder with libraries; or empty.
  std::vector<std::string> library_path;
  Environment settings;
};

// Adds the default stack, then one for each toolkit, Python environment with CUDA in it,
// config, and user-space driver. `inventory` must already hold its toolkits.
void FindStacks(const Site& site, const Packages& system_packages,
                const std::vector<PythonEnvironment>& environments,
                const std::vector<StackConfig>& configs, v1::Inventory& inventory);

// A name such as "conda-train". It depends only on the path, so an upgrade in place keeps it.
std::string StackName(const std::string& kind, const std::string& path);

// If there is no such stack, the NotFound error lists those that exist.
absl::StatusOr<const v1::InstalledStack*> FindStack(const v1::Inventory& inventory,
                                                    const std::string& name);

// Reads the stack's folders on this machine.
OwnLibraries LibrariesOf(const v1::InstalledStack& stack);

// `environment`, changed so that a program started in it loads `stack`.
Environment EnvironmentFor(const v1::InstalledStack& stack, Environment environment);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_STACKS_H_
