#ifndef GPUGATE_GATE_BISECTION_H_
#define GPUGATE_GATE_BISECTION_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

using Components = std::set<std::string>;

// Judges the good stack against a mix, which takes `from_bad` from the bad stack and the rest from
// the good one. `benchmark` narrows what is measured, unless it is empty. Any error but Cancelled
// means that the mix could not be loaded.
using TryMix = std::function<absl::StatusOr<v1::CheckReport>(const Components& from_bad,
                                                             const std::string& benchmark)>;

// Finds which of the components that are `differing` make the bad stack worse. `whole` is the
// report on the good stack against all of it. Each culprit is shown to harm the good stack, and the
// bad stack is shown to be sound without them. The culprits' versions and commands are left to the
// caller.
absl::StatusOr<v1::BisectReport> Bisect(const v1::CheckReport& whole, const Components& differing,
                                        const TryMix& try_mix);

}  // namespace gpugate

#endif  // GPUGATE_GATE_BISECTION_H_
