#ifndef GPUGATE_AGENT_TRIALS_WORKLOAD_CONFIG_H_
#define GPUGATE_AGENT_TRIALS_WORKLOAD_CONFIG_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gpugate/runner/v1/runner.pb.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

inline constexpr absl::Duration kDefaultWorkloadTimeout = absl::Hours(1);

// A user's program that this node may run. Only the node's own config or command line defines one.
struct WorkloadConfig {
  enum class Scope {
    kNode,     // One process, which sees every GPU.
    kEachGpu,  // One process on one GPU at a time.
    kGroup,    // One process for each GPU of a group of nodes, as torchrun starts them.
  };

  runner::v1::Workload workload;
  Scope scope = Scope::kNode;
  // Of a gpugate-workload that is listening already, in another container or as another user.
  std::string socket;
};

absl::Status CheckWorkload(const runner::v1::Workload& workload);

// From "NAME UNIT REGEX".
absl::StatusOr<runner::v1::Workload::Metric> ParseMetric(const std::string& text);

// Adds an entry "workload/NAME" for each, which stands for all of its metrics.
void AddToCatalogue(std::span<const WorkloadConfig> workloads, v1::Catalogue& catalogue);

// The benchmark that tells whether the workload ran at all.
v1::Benchmark WallTimeOf(const std::string& workload);

// One of a workload's benchmarks, with the direction and tolerance that its base unit has.
v1::Benchmark WorkloadBenchmark(const std::string& workload, const std::string& metric,
                                const std::string& unit, v1::Better better);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_WORKLOAD_CONFIG_H_
