#include "agent/doctor/doctor.h"

#include <algorithm>
#include <iterator>

#include "agent/doctor/check.h"

namespace gpugate {
namespace {

Diagnosis UnexplainedCudaError(const CheckContext& context) {
  return Error({.id = context.driver.probed() ? "cuda-cannot-start" : "driver-not-answering",
                .summary = context.inventory.cuda_error(),
                .evidence = {Cite("kernel module", context.driver.kernel_module()),
                             context.libcuda == nullptr ? "" : Cite(*context.libcuda)},
                .fix = "sudo dmesg | grep -E 'NVRM|Xid'"});
}

Findings Examine(const CheckContext& context) {
  Findings findings;
  const auto run = [&](const std::vector<Check>& checks) {
    std::ranges::move(RunChecks(checks, context), std::back_inserter(findings));
  };
  for (const auto list : {DriverChecks, ModuleChecks, HardwareChecks}) run(list());
  // CUDA's own error is reported only if no fault of the driver or the hardware explains it.
  if (!context.inventory.cuda_error().empty() &&
      std::ranges::count(findings, v1::SEVERITY_ERROR, &Diagnosis::severity) == 0) {
    findings.push_back(UnexplainedCudaError(context));
  }
  for (const auto list :
       {ToolkitChecks, LibraryChecks, WheelChecks, FrameworkChecks, BuildChecks}) {
    run(list());
  }
  return findings;
}

}  // namespace

void Diagnose(v1::Inventory& inventory) {
  for (v1::InstalledStack& stack : *inventory.mutable_stacks()) {
    const std::vector<v1::Finding> findings =
        ToFindings(Examine(CheckContext(inventory, stack)), inventory.host());
    stack.mutable_findings()->Assign(findings.begin(), findings.end());
  }
}

std::vector<v1::Finding> ErrorsOf(const v1::InstalledStack& stack) {
  std::vector<v1::Finding> errors(stack.findings().begin(), stack.findings().end());
  std::erase_if(
      errors, [](const v1::Finding& finding) { return finding.severity() != v1::SEVERITY_ERROR; });
  return errors;
}

}  // namespace gpugate
