#ifndef GPUGATE_COMMON_MODEL_NODE_FACTS_H_
#define GPUGATE_COMMON_MODEL_NODE_FACTS_H_

#include <map>
#include <string>

#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

using NodeFacts = std::map<std::string, std::string>;

// What should be the same on nodes that are meant to be alike: versions and GPU settings, without
// paths or serial numbers. A node's stack history is the history of this.
NodeFacts FactsOf(const v1::Inventory& inventory);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_NODE_FACTS_H_
