#ifndef GPUGATE_KERNELS_RUNNER_SESSION_H_
#define GPUGATE_KERNELS_RUNNER_SESSION_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "gpugate/runner/v1/runner.pb.h"
#include "kernels/libraries/nvml_watch.h"
#include "kernels/runner/harness.h"

namespace gpugate {

// Answers an agent's requests, and holds what lasts for one trial: the GPU and its communicator.
class Session {
 public:
  // A test may damage each output before it is verified, or make the GPU seem small.
  explicit Session(Harness::OutputHook tamper = {}, size_t most_memory = SIZE_MAX);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // `await_turn` is for a benchmark that is measured in turns.
  runner::v1::Response Answer(const runner::v1::Request& request,
                              const Harness::AwaitTurn& await_turn = {});

 private:
  absl::Status Measure(const runner::v1::Measure& request, const Harness::AwaitTurn& await_turn,
                       runner::v1::Result& result);
  absl::Status Preload(const runner::v1::Measure& request);

  std::set<std::string> preloaded_;  // Benchmarks.
  std::string gpu_;
  std::optional<v1::Conditions> conditions_;
  Harness harness_;
  std::optional<NvmlWatch> watch_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_SESSION_H_
