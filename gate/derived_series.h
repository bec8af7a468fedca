// What is judged is not always a series as it was measured.

#ifndef GPUGATE_GATE_DERIVED_SERIES_H_
#define GPUGATE_GATE_DERIVED_SERIES_H_

#include "gate/pairing.h"

namespace gpugate {

// Whether every trial of the candidate is half of a pair, and enough of the other halves are the
// baseline's.
bool WereMadeTogether(const Series& baseline, const Series& candidate);

// Points the cohort's pairs at series that can be compared as they stand. A paired cohort also gets
// the tolerance that its pairing allows.
void DeriveSeries(Cohort& cohort);

}  // namespace gpugate

#endif  // GPUGATE_GATE_DERIVED_SERIES_H_
