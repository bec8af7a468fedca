// Which results of one benchmark may be compared, though their revisions differ.

#ifndef GPUGATE_COMMON_MODEL_REVISIONS_H_
#define GPUGATE_COMMON_MODEL_REVISIONS_H_

#include "common/model/trial_summary.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// The latest revision that takes the same samples as this one.
int RevisionOfSamples(const v1::Benchmark& benchmark);

// The attempt's `pace_cost`, as that revision would have reckoned it.
double PaceCostOf(const Attempt& attempt);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_REVISIONS_H_
