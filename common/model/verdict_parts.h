// A verdict grows with its fleet, past what one message or one row can hold.

#ifndef GPUGATE_COMMON_MODEL_VERDICT_PARTS_H_
#define GPUGATE_COMMON_MODEL_VERDICT_PARTS_H_

#include <string>
#include <vector>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Whether it has a summary that is not itself.
bool IsLarge(const v1::Verdict& verdict);

inline bool IsSummary(const v1::Verdict& verdict) { return !verdict.omitted().empty(); }

// Every model's comparison, and the worst few places of each benchmark. Its size does not depend on
// the fleet's, but for the lists of runs and of the nodes that were qualified.
v1::Verdict SummariseVerdict(const v1::Verdict& verdict);

// Verdicts of a few megabytes that, merged in order, are this one. Decompress reads each.
std::vector<std::string> CompressInParts(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_VERDICT_PARTS_H_
