#ifndef GPUGATE_AGENT_TRIALS_BENCHMARK_FILTER_H_
#define GPUGATE_AGENT_TRIALS_BENCHMARK_FILTER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

// Keeps the entries that match a pattern; all of them if there are no patterns. A pattern that
// matches nothing is an error, unless it is the name of a collective, which is then added. No
// wildcard stands for the family of an entry that is opt-in.
absl::StatusOr<v1::Catalogue> SelectBenchmarks(const v1::Catalogue& catalogue,
                                               const std::vector<std::string>& patterns);

// The same for a suite's patterns, which apply in order; "!PATTERN" takes entries out again. A
// pattern that is a collective's whole name leaves out its other types and operators.
absl::StatusOr<v1::Catalogue> SelectSuite(const v1::Catalogue& catalogue,
                                          const std::vector<std::string>& suite);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_BENCHMARK_FILTER_H_
