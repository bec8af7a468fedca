#ifndef GPUGATE_COORDINATOR_VERDICTS_NODE_REPORT_H_
#define GPUGATE_COORDINATOR_VERDICTS_NODE_REPORT_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/model/selectors.h"
#include "coordinator/store/store.h"
#include "gate/evidence.h"

namespace gpugate {

// Adds to `report` what `node` says of itself now, as far as it bears on the trials of `measured`.
// With `keep_settings`, those of the run are taken for the node's own.
absl::Status ReadNodeReport(const v1::Node& node, const TrialSet& measured, bool keep_settings,
                            Store& store, NodeReport& report);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_NODE_REPORT_H_
