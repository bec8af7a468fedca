// What a person needs beside the verdict to act on it.

#ifndef GPUGATE_GATE_EXPLAIN_H_
#define GPUGATE_GATE_EXPLAIN_H_

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Lists what else differed between the sides and could be the cause: power limit, PCIe link, VBIOS,
// ECC, clocks, throttling, or a busier host.
void ListOtherChanges(const Evidence& evidence,
                      const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                      v1::Verdict& verdict);

// Lists the results that look slower than their tolerance but have too few trials to be judged, as
// one log a side has. They settle nothing, but show whether more trials are worth the time.
void ListFaceValues(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

// For an inconclusive verdict, says what would settle it.
void Advise(v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_EXPLAIN_H_
