#ifndef GPUGATE_GATE_JUDGE_H_
#define GPUGATE_GATE_JUDGE_H_

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// How often a live gate may measure its suspects again, and with how many trials.
inline constexpr int kMostRechecks = 3;
inline constexpr int kRecheckTrials = 8;

// Pairs and workloads are judged sequentially: each look adds to the trials of the earlier ones,
// and the risk of a wrong verdict is shared among so many looks.
inline constexpr int kMostSequentialLooks = 5;
inline constexpr int kFewestSequentialTrialsToPass = 5;

// The narrowest unpaired default tolerance. A clear slowdown above it is named, whatever lets it
// pass.
inline constexpr double kWorthSaying = 0.03;

// The gate's rule, as docs/gate.md states it. A pure function.
v1::Verdict Judge(const Evidence& evidence, const Policy& policy);

}  // namespace gpugate

#endif  // GPUGATE_GATE_JUDGE_H_
