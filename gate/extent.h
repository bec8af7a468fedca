#ifndef GPUGATE_GATE_EXTENT_H_
#define GPUGATE_GATE_EXTENT_H_

#include <vector>

#include "gate/pairing.h"

namespace gpugate {

// Counts in `verdict` how much was compared, and what share of the baseline and of the GPUs that
// is. What the verdict lacks must be in it already.
void CountExtent(const Evidence& evidence, const std::vector<Cohort>& cohorts,
                 v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_EXTENT_H_
