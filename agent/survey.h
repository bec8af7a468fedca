// Asks short-lived runners what they offer and what they find, so that the caller never opens the
// driver itself.

#ifndef GPUGATE_AGENT_SURVEY_H_
#define GPUGATE_AGENT_SURVEY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/runner_process.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

absl::StatusOr<v1::Catalogue> ReadCatalogue(const RunnerOptions& options);

// A driver that does not answer shows no GPU as busy, and so goes on to fail its trials.
absl::StatusOr<runner::v1::Occupancy> ReadOccupancy(const RunnerOptions& options);

// Keeps the entries that match a pattern; all of them if there are no patterns. A pattern that
// matches nothing is an error, unless it is the name of a collective, which is then added.
absl::StatusOr<v1::Catalogue> SelectBenchmarks(const v1::Catalogue& catalogue,
                                               const std::vector<std::string>& patterns);

// The same for a suite's patterns, which apply in order; "!PATTERN" takes entries out again. A
// pattern that is a collective's whole name leaves out its other types and operators.
absl::StatusOr<v1::Catalogue> SelectSuite(const v1::Catalogue& catalogue,
                                          const std::vector<std::string>& suite);

// Fills in the stack's name and settings too. A driver that crashes or hangs the probe is reported
// in `cuda_error`.
absl::StatusOr<runner::v1::Machine> ProbeMachine(const RunnerOptions& options,
                                                 const std::string& stack_name);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_SURVEY_H_
