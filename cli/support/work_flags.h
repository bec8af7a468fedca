#ifndef GPUGATE_CLI_SUPPORT_WORK_FLAGS_H_
#define GPUGATE_CLI_SUPPORT_WORK_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/daemon/config.h"
#include "common/base/flags.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// The flags with which `check` and `bisect` choose what to measure: a suite, some benchmarks, or a
// command of the user's.
class WorkFlags {
 public:
  void Declare(Flags& flags);

  // Returns a run of that work, with no stack or trials. A command is added to `config`.
  absl::StatusOr<v1::RunSpec> Resolve(AgentConfig& config);

  bool has_command() const { return !command_.empty(); }

  // The words that choose the same work again, narrowed to `benchmark` unless it is empty. Secrets
  // in them are masked.
  std::vector<std::string> Words(const std::string& benchmark) const;

 private:
  absl::StatusOr<WorkloadConfig> DefineWorkload() const;

  std::vector<std::string> patterns_;
  std::string suite_;
  std::vector<std::string> command_;
  std::string name_;
  std::vector<std::string> metrics_;
  std::string results_;
  std::vector<std::string> outputs_;
  absl::Duration timeout_ = kDefaultWorkloadTimeout;
  int warm_up_ = -1;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_WORK_FLAGS_H_
