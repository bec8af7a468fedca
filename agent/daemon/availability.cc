#include "agent/daemon/availability.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/trials/mig.h"
#include "agent/trials/runner_queries.h"

namespace gpugate {
namespace {

// A command that fails or hangs counts as "busy", because it is worse to disturb somebody's job
// than to wait.
absl::StatusOr<std::string> AskCommand(const AgentOptions& options) {
  constexpr absl::Duration kPatience = absl::Seconds(30);
  ASSIGN_OR_RETURN(const auto command,
                   ChildProcess::Spawn({.arguments = {"/bin/sh", "-c", options.free_command},
                                        .environment = CurrentEnvironment()}));
  const std::optional<int> status = command->Wait(kPatience, options.runner.cancelled);
  if (options.runner.cancelled()) return absl::CancelledError("interrupted");
  if (!status) return "--free-command gave no answer within " + absl::FormatDuration(kPatience);
  if (*status == 0) return "";
  const std::string reason = LastLine(command->Output(/*most=*/300));
  return reason.empty() ? "--free-command " + DescribeExit(*status) : reason;
}

absl::StatusOr<std::string> AskDriver(const RunnerOptions& runner, const v1::Inventory& inventory) {
  ASSIGN_OR_RETURN(const runner::v1::Occupancy occupancy, ReadOccupancy(runner));
  for (const v1::Gpu& whole : inventory.gpus()) {
    for (const v1::Gpu& gpu : SplitIntoInstances(whole)) {
      const auto busy = occupancy.busy().find(DriversUuid(gpu));
      if (!gpu.hidden() && busy != occupancy.busy().end()) {
        return absl::StrCat(gpu.uuid(), ": ", busy->second);
      }
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> WhyNodeIsBusy(const AgentOptions& options,
                                          const v1::Inventory& inventory) {
  if (!options.free_command.empty()) {
    ASSIGN_OR_RETURN(std::string reason, AskCommand(options));
    if (!reason.empty()) return reason;
  }
  if (options.share_gpus || inventory.gpus().empty()) return "";
  ASSIGN_OR_RETURN(const std::string reason, AskDriver(options.runner, inventory));
  if (reason.empty()) return "";
  // The driver's figures lag by up to a second, and may still be those of our own last trial.
  absl::SleepFor(absl::Milliseconds(1200));
  return AskDriver(options.runner, inventory);
}

}  // namespace gpugate
