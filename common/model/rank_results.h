// Turns what each rank of a collective saw into one result that blames the cause, not its victims.

#ifndef GPUGATE_COMMON_MODEL_RANK_RESULTS_H_
#define GPUGATE_COMMON_MODEL_RANK_RESULTS_H_

#include <span>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// `parts` are the results of ranks, or of whole nodes, in the order in which they ended. A part
// lists its ranks as culprits if the failure is their own; one with no status was abandoned. Gives
// the slowest part's samples, or the failure that best explains the rest. Leaves `gpus` empty.
v1::Measurement CombineRanks(std::span<const v1::Measurement> parts);

// Once the parts are all combined: puts the culprits at the start of the message. If all of several
// ranks failed alike, none of them is one.
void NameCulprits(v1::Measurement& measurement);

// Whether the ranks cannot go on together after a result with this status.
bool BreaksTheGroup(v1::Status status);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_RANK_RESULTS_H_
