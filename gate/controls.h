// Controls are like nodes whose stack did not change. What they gained or lost between the two
// sides is the weather's or the fabric's doing, and not the stack's.

#ifndef GPUGATE_GATE_CONTROLS_H_
#define GPUGATE_GATE_CONTROLS_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gate/pairing.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// How a cohort's controls moved between the baseline and one look.
struct Drift {
  std::vector<double> nodes;  // The shift of each. Empty if there were too few to check each other.
  Estimate shift;             // Zero, with no error, unless it is to be taken out.
};

// `after` is the controls' candidate or one of their rechecks.
Drift MeasureDrift(const Cohort& cohort, const Side& after);

// The controls that were measured beside the look that `run` made. Null if there were none.
const Side* ControlsBeside(const Cohort& cohort, int run);

SeriesObservations::List WithoutDrift(SeriesObservations::List trials, const Estimate& drift);

// The slowdown of `wave`'s own nodes against its own controls. The `earlier` waves only add to what
// is known of the spread between nodes. Nothing if too little is.
std::optional<Estimate> ShiftAgainstControls(const Cohort& cohort,
                                             std::span<const v1::Comparison> earlier,
                                             const v1::Comparison& wave);

// Adds this wave's evidence, which is in `model`, to that of `earlier` waves, and makes `model` a
// regression if together they show one. It never makes a comparison better.
void JudgeAcrossWaves(const Cohort& cohort, std::span<const v1::Comparison> earlier, size_t cohorts,
                      v1::Comparison& model);

// Counts the controls, and says in the caveats what they changed or that there were none.
void DescribeControls(const Evidence& evidence, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_CONTROLS_H_
