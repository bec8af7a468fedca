// The steps that `check` and `bisect` share.

#ifndef GPUGATE_CLI_SUPPORT_LOCAL_GATE_H_
#define GPUGATE_CLI_SUPPORT_LOCAL_GATE_H_

#include "absl/status/statusor.h"
#include "common/rpc/client.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

// Makes the run on an embedded cluster's node. The report has no verdict yet.
absl::StatusOr<v1::CheckReport> MeasureHere(Client& client, const v1::RunSpec& spec);

// Judges the report's run, which had two stacks, and measures more pairs until the verdict is
// certain. Their trials are added to the report.
absl::Status JudgePairs(Client& client, const v1::RunSpec& spec, const v1::Policy& policy,
                        v1::CheckReport& report);

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_LOCAL_GATE_H_
