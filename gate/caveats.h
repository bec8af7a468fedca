#ifndef GPUGATE_GATE_CAVEATS_H_
#define GPUGATE_GATE_CAVEATS_H_

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Says, in a sentence each, what a verdict that is otherwise complete rests on.
void ListCaveats(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_CAVEATS_H_
