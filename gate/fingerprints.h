// Whether the libraries still make the same results of the same inputs.

#ifndef GPUGATE_GATE_FINGERPRINTS_H_
#define GPUGATE_GATE_FINGERPRINTS_H_

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Says whether each result is identical to the baseline's, or is rounded otherwise. It fails one
// whose error against fp64 has more than doubled, and a GPU that disagrees with most of its kind.
void JudgeFingerprints(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_FINGERPRINTS_H_
