#include "agent/daemon/stack_under_test.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "agent/doctor/doctor.h"
#include "agent/inventory/inventory.h"
#include "agent/trials/runner_queries.h"
#include "common/base/text.h"

namespace gpugate {

absl::StatusOr<v1::Inventory> ExamineNode(const RunnerOptions& runner,
                                          const std::vector<StackConfig>& configs) {
  ASSIGN_OR_RETURN(v1::Inventory inventory, TakeInventory(runner, configs));
  Diagnose(inventory);
  return inventory;
}

absl::StatusOr<TrialDriver> PrepareTrials(const v1::Inventory& inventory, const std::string& stack,
                                          RunnerOptions runner, TrialPlan plan) {
  ASSIGN_OR_RETURN(const v1::InstalledStack* installed, FindStack(inventory, stack));
  runner::v1::Machine machine;
  const bool is_default = installed->kind() == "default";
  if (is_default && plan.settings.empty()) {
    // The inventory has just probed the default stack, so there is no need to do it again.
    *machine.mutable_gpus() = inventory.gpus();
    *machine.mutable_stack() = inventory.default_stack();
    machine.set_cuda_error(inventory.cuda_error());
  } else if (!is_default && installed->library_path().empty() && installed->settings().empty()) {
    return absl::FailedPreconditionError(
        "the stack \"" + stack + "\" has no CUDA libraries of its own; measure the default stack");
  } else {
    runner.environment = EnvironmentFor(*installed, std::move(runner.environment));
    for (const auto& [name, value] : plan.settings) runner.environment[name] = value;
    ASSIGN_OR_RETURN(machine, ProbeMachine(runner, stack));
  }
  int visible = 0;
  for (v1::Gpu& gpu : *machine.mutable_gpus()) {
    if (!gpu.hidden() && plan.gpus > 0 && ++visible > plan.gpus) gpu.set_hidden(true);
  }
  if (visible < plan.gpus) {
    return absl::FailedPreconditionError(
        absl::StrCat(Counted(plan.gpus, "GPU"), " asked for, and ", visible, " found"));
  }
  return TrialDriver(std::move(runner), std::move(machine), std::move(plan), ErrorsOf(*installed));
}

}  // namespace gpugate
