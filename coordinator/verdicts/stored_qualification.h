#ifndef GPUGATE_COORDINATOR_VERDICTS_STORED_QUALIFICATION_H_
#define GPUGATE_COORDINATOR_VERDICTS_STORED_QUALIFICATION_H_

#include "absl/status/statusor.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

// Judges the runs that `request` names, and stores the verdict. The suite's run becomes the
// baseline of the accepted nodes that have none. No schedule will make it one for a rejected node.
absl::StatusOr<v1::Verdict> QualifyNodes(const v1::QualifyRequest& request, Store& store,
                                         const Registry& registry, const Actor& actor);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_STORED_QUALIFICATION_H_
