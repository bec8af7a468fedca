#ifndef GPUGATE_GATE_OUTLIERS_H_
#define GPUGATE_GATE_OUTLIERS_H_

#include <set>
#include <span>
#include <string>

#include "gate/run_summary.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// Names what is slower than its peers, or fails where they do not, on any of `nodes`. Peers have
// the same model and stack, and come from all of `runs`. Give each node's runs newest first: of two
// results for one benchmark and place, the first counts. `links` is a run of the suite "links", or
// is empty.
v1::FindOutliersResponse FindOutliersIn(std::span<const SummarisedRun> runs,
                                        const std::set<std::string>& nodes,
                                        const v1::Run& links = {});

}  // namespace gpugate

#endif  // GPUGATE_GATE_OUTLIERS_H_
