#include "agent/survey.h"

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/collective_names.h"
#include "common/patterns.h"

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

absl::StatusOr<v1::Catalogue> SelectBenchmarks(const v1::Catalogue& catalogue,
                                               const std::vector<std::string>& patterns) {
  if (patterns.empty()) return catalogue;
  v1::Catalogue offered = catalogue;
  for (const std::string& pattern : patterns) {
    if (!SelectSuite(offered, {pattern}).entries().empty()) continue;
    const std::optional<Collective> collective = ParseCollective(pattern);
    if (!collective) {
      return absl::InvalidArgumentError(absl::StrCat("no benchmark matches \"", pattern,
                                                     "\"; gpugate bench --list shows them all"));
    }
    *offered.add_entries() = Describe(*collective);
  }
  return SelectSuite(offered, patterns);
}

v1::Catalogue SelectSuite(const v1::Catalogue& catalogue, const std::vector<std::string>& suite) {
  std::set<std::string_view> whole_names;
  std::vector<std::string> patterns;
  for (const std::string& pattern : suite) {
    if (ParseCollective(pattern)) {
      whole_names.insert(pattern);
    } else {
      patterns.push_back(pattern);
    }
  }
  v1::Catalogue selected;
  for (const v1::CatalogueEntry& entry : catalogue.entries()) {
    const std::string& name = entry.benchmark().name();
    if (whole_names.contains(name) || MatchesAnyBenchmark(patterns, name))
      *selected.add_entries() = entry;
  }
  return selected;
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
