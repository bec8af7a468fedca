#include "agent/trials/runner_queries.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/model/stack_settings.h"

namespace gpugate {
namespace {

absl::StatusOr<runner::v1::Response> AskOnce(const runner::v1::Request& request,
                                             const RunnerOptions& options) {
  ASSIGN_OR_RETURN(const auto runner, RunnerProcess::Spawn(options));
  return runner->Ask(request, options);
}

}  // namespace

absl::StatusOr<v1::Catalogue> ReadCatalogue(const RunnerOptions& options) {
  runner::v1::Request request;
  request.mutable_describe();
  ASSIGN_OR_RETURN(const runner::v1::Response response, AskOnce(request, options));
  if (!response.has_catalogue()) {
    return absl::FailedPreconditionError(
        absl::StrCat(options.program.string(), " does not work: ", response.result().message()));
  }
  return response.catalogue();
}

absl::StatusOr<runner::v1::Occupancy> ReadOccupancy(const RunnerOptions& options) {
  runner::v1::Request request;
  request.mutable_check_occupancy();
  ASSIGN_OR_RETURN(const runner::v1::Response response, AskOnce(request, options));
  return response.occupancy();
}

absl::StatusOr<runner::v1::Machine> ProbeMachine(const RunnerOptions& options,
                                                 const std::string& stack_name) {
  runner::v1::Request request;
  request.mutable_probe();
  ASSIGN_OR_RETURN(const runner::v1::Response response, AskOnce(request, options));
  runner::v1::Machine machine = response.machine();
  if (!response.has_machine()) {
    machine.set_unanswered(true);
    machine.set_cuda_error("the driver could not be probed: " + response.result().message());
  }
  const Environment settings = StackSettings(options.environment);
  machine.mutable_stack()->set_name(stack_name);
  machine.mutable_stack()->mutable_settings()->insert(settings.begin(), settings.end());
  return machine;
}

}  // namespace gpugate
