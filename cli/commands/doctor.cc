#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "agent/doctor/deep.h"
#include "agent/doctor/driver_change.h"
#include "cli/support/command.h"
#include "cli/support/local_node.h"
#include "formats/reports/findings_text.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

// The default is not empty, so that an unset variable in --driver "$VERSION" is refused.
constexpr const char* kNoDriverChange = "none";

class Doctor final : public Command {
 public:
  void Declare(Flags& flags) override {
    source_.Declare(flags);
    flags.Add("--driver", driver_,
              "Report what this driver version would break, such as 580.95.05");
    flags.Add("--deep", deep_, "Also compile and run a kernel, and run each framework");
    flags.Add("--deep-timeout", deep_timeout_, "How long each of those may take");
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    if (deep_ && !source_.is_live()) {
      return absl::InvalidArgumentError("--deep runs programs, and --root must not; choose one");
    }
    if (driver_ != kNoDriverChange) {
      RETURN_IF_ERROR(CheckDriverVersion(driver_));
      if (deep_) {
        return absl::InvalidArgumentError(
            "--deep runs programs on the present driver, and --driver is about another; choose "
            "one");
      }
    }
    CatchStopSignals();
    ASSIGN_OR_RETURN(const v1::Inventory inventory, source_.Read());
    ASSIGN_OR_RETURN(const v1::InstalledStack* stack, FindStack(inventory, source_.stack()));
    v1::DoctorReport report;
    report.set_stack(stack->name());
    const std::vector<v1::Finding> findings = FindingsOf(inventory, *stack);
    report.mutable_findings()->Assign(findings.begin(), findings.end());
    for (const v1::InstalledStack& other : inventory.stacks()) {
      if (HasOtherErrors(FindingsOf(inventory, other), findings)) {
        report.add_other_stacks_with_errors(other.name());
      }
    }
    if (driver_ != kNoDriverChange) {
      report.set_driver(driver_);
      *report.mutable_present_findings() = stack->findings();
    }
    if (deep_) {
      RETURN_IF_ERROR(ExamineDeeply(inventory, *stack,
                                    {.environment = source_.environment(),
                                     .timeout = deep_timeout_,
                                     .cancelled = StopRequested},
                                    report));
    }
    std::cout << (format_ == "json" ? Json(report) : DoctorText(report));
    return std::ranges::count(report.findings(), v1::SEVERITY_ERROR, &v1::Finding::severity) > 0
               ? kExitFail
               : kExitPass;
  }

 private:
  std::vector<v1::Finding> FindingsOf(const v1::Inventory& inventory,
                                      const v1::InstalledStack& stack) const {
    if (driver_ != kNoDriverChange)
      return WhatWouldBreak({.version = driver_}, inventory, stack.name());
    return {stack.findings().begin(), stack.findings().end()};
  }

  static bool HasOtherErrors(const std::vector<v1::Finding>& findings,
                             const std::vector<v1::Finding>& shown) {
    return std::ranges::any_of(findings, [&](const v1::Finding& finding) {
      return finding.severity() == v1::SEVERITY_ERROR &&
             std::ranges::count(shown, finding.summary(), &v1::Finding::summary) == 0;
    });
  }

  // Eight GPUs without persistence mode take many seconds to wake, and are not broken.
  InventorySource source_{absl::Seconds(30)};
  std::string driver_ = kNoDriverChange;
  bool deep_ = false;
  absl::Duration deep_timeout_ = absl::Minutes(2);
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> DoctorCommand() { return std::make_unique<Doctor>(); }

}  // namespace gpugate
