#ifndef GPUGATE_GATE_STACK_CHANGES_H_
#define GPUGATE_GATE_STACK_CHANGES_H_

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Lists in `verdict` how the nodes' stacks differ between the sides.
void ListStackChanges(const Evidence& evidence, v1::Verdict& verdict);

// A driver whose libcuda did not run is missing evidence, and a libcuda without its kernel module
// gets a caveat.
void CheckDrivers(const Evidence& evidence, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_STACK_CHANGES_H_
