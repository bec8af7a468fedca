#include "agent/daemon/stack_under_test.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "agent/doctor/doctor.h"
#include "agent/inventory/inventory.h"
#include "agent/inventory/libraries.h"
#include "agent/trials/runner_queries.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

// Puts the stack's driver first under the names that programs ask for, with the host's NVML.
absl::Status LinkDriver(const v1::Inventory& inventory, StackUnderTest& stack) {
  OwnLibraries links = PartOf(stack.libraries, "libcuda");
  if (links.empty()) return absl::OkStatus();
  if (const v1::Library* nvml = PickedLibrary(inventory.stacks(0), "nvml"))
    links["libnvidia-ml.so.1"] = nvml->real_path();
  ASSIGN_OR_RETURN(stack.links, TemporaryFolder::Create());
  stack.options.environment["LD_LIBRARY_PATH"].insert(0, stack.links->path().string() + ":");
  return LinkInto(stack.links->path(), links);
}

absl::Status CheckDriverIsAccepted(const StackUnderTest& stack) {
  constexpr int kCompatNotSupportedOnDevice = 804;
  if (!stack.links || stack.machine.cuda_status() != kCompatNotSupportedOnDevice)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the stack \"", stack.machine.stack().name(),
      "\" has a libcuda that is newer than the kernel module, and this GPU refuses that (CUDA "
      "error 804), as "
      "GeForce GPUs do; to judge that driver, run gpugate check before and after you install it"));
}

}  // namespace

absl::StatusOr<v1::Inventory> ExamineNode(const RunnerOptions& runner,
                                          const std::vector<StackConfig>& configs) {
  ASSIGN_OR_RETURN(v1::Inventory inventory, TakeInventory(runner, configs));
  Diagnose(inventory);
  return inventory;
}

absl::StatusOr<TrialDriver> PrepareTrials(const v1::Inventory& inventory, const std::string& stack,
                                          RunnerOptions runner, TrialPlan plan) {
  ASSIGN_OR_RETURN(const v1::InstalledStack* installed, FindStack(inventory, stack));
  StackUnderTest tested = {.options = std::move(runner), .libraries = LibrariesOf(*installed)};
  if (plan.asks_doctor) tested.doctor_errors = ErrorsOf(*installed);
  runner::v1::Machine& machine = tested.machine;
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
    Environment& environment = tested.options.environment;
    environment = EnvironmentFor(*installed, std::move(environment));
    for (const auto& [name, value] : plan.settings) environment[name] = value;
    RETURN_IF_ERROR(LinkDriver(inventory, tested));
    ASSIGN_OR_RETURN(machine, ProbeMachine(tested.options, stack));
    RETURN_IF_ERROR(CheckDriverIsAccepted(tested));
  }
  int visible = 0;
  for (v1::Gpu& gpu : *machine.mutable_gpus()) {
    if (!gpu.hidden() && plan.gpus > 0 && ++visible > plan.gpus) gpu.set_hidden(true);
  }
  if (visible < plan.gpus) {
    return absl::FailedPreconditionError(
        absl::StrCat(Counted(plan.gpus, "GPU"), " asked for, and ", visible, " found"));
  }
  return TrialDriver(std::move(tested), std::move(plan));
}

}  // namespace gpugate
