#ifndef GPUGATE_AGENT_INVENTORY_FRAMEWORKS_H_
#define GPUGATE_AGENT_INVENTORY_FRAMEWORKS_H_

#include <vector>

#include "agent/inventory/python.h"

namespace gpugate {

// CuPy, PyTorch, MXNet and DALI, and the CUDA that each was built for. None is imported.
std::vector<v1::Framework> FindFrameworks(const Root& root, const PythonEnvironment& environment);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_FRAMEWORKS_H_
