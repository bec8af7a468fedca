#ifndef GPUGATE_GATE_STACK_CHANGES_H_
#define GPUGATE_GATE_STACK_CHANGES_H_

#include <set>
#include <string>

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Lists in `verdict` how the nodes' stacks differ between the sides. `exercised` names the
// components that a compared benchmark uses.
void ListStackChanges(const Evidence& evidence, const std::set<std::string>& exercised,
                      v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_STACK_CHANGES_H_
