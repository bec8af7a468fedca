#ifndef GPUGATE_GATE_JUDGE_H_
#define GPUGATE_GATE_JUDGE_H_

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// How often a live gate may measure its suspects again, and with how many trials.
inline constexpr int kMostRechecks = 3;
inline constexpr int kRecheckTrials = 8;

// The gate's rule, as docs/gate.md states it. A pure function.
v1::Verdict Judge(const Evidence& evidence, const Policy& policy);

}  // namespace gpugate

#endif  // GPUGATE_GATE_JUDGE_H_
