#ifndef GPUGATE_GATE_COVERAGE_H_
#define GPUGATE_GATE_COVERAGE_H_

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Notes in `verdict` the nodes, GPUs and benchmarks that the baseline had and the candidate lacks.
void CheckCoverage(const Evidence& evidence, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_COVERAGE_H_
