#ifndef GPUGATE_GATE_ERROR_RATES_H_
#define GPUGATE_GATE_ERROR_RATES_H_

#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Whether it is about a rate of errors that the hardware put right, or a link that is down. Nothing
// was miscomputed, so a waiver may excuse it.
bool IsHardwareWear(const v1::Remark& failure);

// Holds the rates of corrected errors against the baseline's. A rate past its limit, which is among
// the verdict's failures by now, is let off if it was as high before. One that has risen, and is
// still under its limit, is said.
void CompareErrorRates(const Evidence& evidence, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_ERROR_RATES_H_
