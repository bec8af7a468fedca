#ifndef GPUGATE_GATE_NODE_STATUS_H_
#define GPUGATE_GATE_NODE_STATUS_H_

#include "absl/time/time.h"
#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Notes in `verdict` each node that did not finish its run, and each that is no longer what was
// measured: it is offline, has other GPUs, or runs another stack.
void CheckNodeStatus(const Evidence& evidence, absl::Time now, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_NODE_STATUS_H_
