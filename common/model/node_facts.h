#ifndef GPUGATE_COMMON_MODEL_NODE_FACTS_H_
#define GPUGATE_COMMON_MODEL_NODE_FACTS_H_

#include <map>
#include <string>
#include <vector>

#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

using NodeFacts = std::map<std::string, std::string>;

// What should be the same on nodes that are meant to be alike: versions and GPU settings, without
// paths or serial numbers. A node's stack history is the history of this.
NodeFacts FactsOf(const v1::Inventory& inventory);

using FactMap = google::protobuf::Map<std::string, std::string>;

struct FactChange {
  std::string name;
  std::string before;  // Either value is empty where that side lacks the fact.
  std::string after;
};

// The facts whose values differ, sorted by name.
std::vector<FactChange> DiffFacts(const FactMap& before, const FactMap& after);

// See gpugate.v1.Stack.
inline constexpr int kStackRevision = 1;

// The components whose versions or builds differ, sorted by name. What one of the stacks did not
// record, or recorded in another way, is unknown and so no change.
std::vector<FactChange> DiffVersions(const v1::Stack& before, const v1::Stack& after);

// Whether neither a version nor a setting is known to differ.
bool IsSameStack(const v1::Stack& before, const v1::Stack& after);

// "9.14.0, build 1a2b3c4d". Either part may be empty.
std::string VersionWithBuild(const std::string& version, const std::string& build);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_NODE_FACTS_H_
