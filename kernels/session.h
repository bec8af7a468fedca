#ifndef GPUGATE_KERNELS_SESSION_H_
#define GPUGATE_KERNELS_SESSION_H_

#include <functional>
#include <utility>

#include "gpugate/runner/v1/runner.pb.h"
#include "kernels/harness.h"

namespace gpugate {

// Answers an agent's requests, and holds what lasts for one trial: the GPU and its communicator.
class Session {
 public:
  Session() = default;
  explicit Session(Harness::OutputHook before_verifying) : harness_(std::move(before_verifying)) {}

  runner::v1::Response Answer(const runner::v1::Request& request);

 private:
  absl::Status Measure(const runner::v1::Measure& request, runner::v1::Result& result);

  Harness harness_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_SESSION_H_
