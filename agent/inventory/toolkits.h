#ifndef GPUGATE_AGENT_INVENTORY_TOOLKITS_H_
#define GPUGATE_AGENT_INVENTORY_TOOLKITS_H_

#include <string>
#include <vector>

#include "agent/inventory/facts.h"
#include "agent/inventory/packages.h"
#include "agent/inventory/python.h"

namespace gpugate {

// Fills in `inventory`'s toolkits, which of them is active, and what points to each. Its host must
// already be there.
void FindToolkits(const Site& site, const Packages& system_packages,
                  const std::vector<PythonEnvironment>& environments,
                  const std::vector<std::string>& more_folders, v1::Inventory& inventory);

// Null if there is none at `path`.
const v1::Toolkit* FindToolkit(const v1::Inventory& inventory, const std::string& path);
const v1::Toolkit* ActiveToolkit(const v1::Inventory& inventory);

// Where a toolkit's headers are, in each of its layouts.
std::vector<std::string> IncludeFolders(const Root& root, const std::string& toolkit);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_TOOLKITS_H_
