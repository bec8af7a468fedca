#include "agent/stack_under_test.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "agent/doctor/doctor.h"
#include "agent/inventory/inventory.h"
#include "agent/survey.h"

namespace gpugate {

absl::StatusOr<v1::Inventory> ExamineNode(const RunnerOptions& runner,
                                          const std::vector<StackConfig>& configs) {
  ASSIGN_OR_RETURN(v1::Inventory inventory, TakeInventory(runner, configs));
  Diagnose(inventory);
  return inventory;
}

absl::StatusOr<TrialDriver> PrepareTrials(const v1::Inventory& inventory, const std::string& stack,
                                          RunnerOptions runner, v1::Catalogue benchmarks) {
  ASSIGN_OR_RETURN(const v1::InstalledStack* installed, FindStack(inventory, stack));
  runner::v1::Machine machine;
  if (installed->kind() == "default") {
    // The inventory has just probed this one.
    *machine.mutable_gpus() = inventory.gpus();
    *machine.mutable_stack() = inventory.default_stack();
    machine.set_cuda_error(inventory.cuda_error());
  } else if (installed->library_path().empty() && installed->settings().empty()) {
    return absl::FailedPreconditionError(
        "the stack \"" + stack + "\" has no CUDA libraries of its own; measure the default stack");
  } else {
    runner.environment = EnvironmentFor(*installed, std::move(runner.environment));
    ASSIGN_OR_RETURN(machine, ProbeMachine(runner, stack));
  }
  return TrialDriver(std::move(runner), std::move(machine), std::move(benchmarks),
                     ErrorsOf(*installed));
}

}  // namespace gpugate
