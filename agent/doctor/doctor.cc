#include "agent/doctor/doctor.h"

#include <algorithm>
#include <iterator>

#include "agent/doctor/check.h"

namespace gpugate {
namespace {

void AddIfNew(const v1::Finding& finding, Findings& findings) {
  const auto same = [&](const v1::Finding& other) {
    return other.id() == finding.id() && other.subject() == finding.subject() &&
           other.severity() == finding.severity();
  };
  if (std::ranges::none_of(findings, same)) findings.push_back(finding);
}

Findings Examine(const CheckContext& context) {
  Findings findings;
  for (const auto family :
       {DriverChecks, HardwareChecks, ToolkitChecks, LibraryChecks, FrameworkChecks, BuildChecks}) {
    for (const Check check : family()) {
      for (const v1::Finding& finding : check(context)) AddIfNew(finding, findings);
    }
    // The symptom is worth saying only if nothing about the driver or the hardware explains it.
    if (family == HardwareChecks &&
        std::ranges::count(findings, v1::SEVERITY_ERROR, &v1::Finding::severity) == 0) {
      std::ranges::move(UnexplainedCudaError(context), std::back_inserter(findings));
    }
  }
  return findings;
}

}  // namespace

void Diagnose(v1::Inventory& inventory) {
  std::vector<Findings> by_stack;
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    by_stack.push_back(Examine(CheckContext(inventory, stack)));
    if (!stack.active_python()) continue;
    for (const v1::Finding& finding : by_stack.back()) AddIfNew(finding, by_stack.front());
  }
  for (int i = 0; i < inventory.stacks_size(); ++i) {
    std::ranges::stable_sort(by_stack[i], std::greater(), &v1::Finding::severity);
    inventory.mutable_stacks(i)->mutable_findings()->Assign(by_stack[i].begin(), by_stack[i].end());
  }
}

std::vector<v1::Finding> ErrorsOf(const v1::InstalledStack& stack) {
  Findings errors(stack.findings().begin(), stack.findings().end());
  std::erase_if(
      errors, [](const v1::Finding& finding) { return finding.severity() != v1::SEVERITY_ERROR; });
  return errors;
}

}  // namespace gpugate
