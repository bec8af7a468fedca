#include "agent/doctor/doctor.h"

#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "agent/doctor/deep.h"
#include "cli/support/command.h"
#include "cli/support/local_node.h"
#include "formats/reports/findings_text.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

class Doctor final : public Command {
 public:
  void Declare(Flags& flags) override {
    source_.Declare(flags);
    flags.Add("--deep", deep_, "Also compile and run a kernel, and run each framework");
    flags.Add("--deep-timeout", deep_timeout_, "How long each of those may take");
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    if (deep_ && !source_.is_live()) {
      return absl::InvalidArgumentError("--deep runs programs, and --root must not; choose one");
    }
    CatchStopSignals();
    ASSIGN_OR_RETURN(const v1::Inventory inventory, source_.Read());
    ASSIGN_OR_RETURN(const v1::InstalledStack* stack, FindStack(inventory, source_.stack()));
    v1::DoctorReport report;
    report.set_stack(stack->name());
    *report.mutable_findings() = stack->findings();
    for (const v1::InstalledStack& other : inventory.stacks()) {
      if (HasErrorsOfItsOwn(other, *stack)) report.add_other_stacks_with_errors(other.name());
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
  static bool HasErrorsOfItsOwn(const v1::InstalledStack& other, const v1::InstalledStack& shown) {
    return std::ranges::any_of(ErrorsOf(other), [&](const v1::Finding& error) {
      return std::ranges::count(shown.findings(), error.summary(), &v1::Finding::summary) == 0;
    });
  }

  // Eight GPUs without persistence mode take many seconds to wake, and are not broken.
  InventorySource source_{absl::Seconds(30)};
  bool deep_ = false;
  absl::Duration deep_timeout_ = absl::Minutes(2);
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> DoctorCommand() { return std::make_unique<Doctor>(); }

}  // namespace gpugate
