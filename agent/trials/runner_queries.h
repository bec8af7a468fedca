// Asks short-lived runners what they offer and what they find, so that the caller never opens the
// driver itself.

#ifndef GPUGATE_AGENT_TRIALS_RUNNER_QUERIES_H_
#define GPUGATE_AGENT_TRIALS_RUNNER_QUERIES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/runner_process.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

absl::StatusOr<v1::Catalogue> ReadCatalogue(const RunnerOptions& options);

// A driver that does not answer shows no GPU as busy, and so goes on to fail its trials.
absl::StatusOr<runner::v1::Occupancy> ReadOccupancy(const RunnerOptions& options);

// Fills in the stack's name and settings too. A driver that crashes or hangs the probe is reported
// in `cuda_error`.
absl::StatusOr<runner::v1::Machine> ProbeMachine(const RunnerOptions& options,
                                                 const std::string& stack_name);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_RUNNER_QUERIES_H_
