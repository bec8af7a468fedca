// A check is one function from an inventory to findings. It reports only what it is sure of, so a
// fact that could not be read raises nothing.

#ifndef GPUGATE_AGENT_DOCTOR_CHECK_H_
#define GPUGATE_AGENT_DOCTOR_CHECK_H_

#include <string>
#include <string_view>
#include <vector>

#include "agent/doctor/diagnosis.h"
#include "agent/inventory/version.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// One stack of one node, with the facts that many checks need. It refers to both arguments.
struct CheckContext {
  struct Gpu {
    std::string name;
    DottedVersion compute_capability;

    // These support neither forward compatibility nor GPUDirect RDMA.
    bool is_geforce() const;
  };

  CheckContext(const v1::Inventory& node, const v1::InstalledStack& examined);

  bool is_default() const { return stack.kind() == "default"; }
  bool in_container() const { return inventory.host().has_container(); }
  // Whether a runner tried this stack's libcuda, and cuInit returned `status`.
  bool CuInitReturned(int status) const;
  bool HasModule(std::string_view name) const;
  // Empty if the variable is unset.
  std::string Variable(const std::string& name) const;
  // The copy of a driver library that has the kernel module's version and that `library` hides.
  // Null if there is none.
  const v1::Library* MatchingCopyBehind(const v1::Library& library) const;
  // The environment of `python3` if this is the default stack and there is one, or else null.
  const v1::InstalledStack* ActivePython() const;

  // Stops the loader from finding `library`.
  Fix HowToAvoid(const v1::Library& library) const;
  // The command that installs a package, given its name in each family of distributions.
  std::string HowToInstall(std::string_view deb, std::string_view rpm) const;
  // Such as "/opt/venv/bin/python -m pip".
  std::string Pip() const;

  const v1::Inventory& inventory;
  const v1::InstalledStack& stack;
  const v1::Driver& driver;
  const v1::Toolkit* toolkit;  // The stack's own, or else the active one. May be null.
  const v1::Library* libcuda;  // May be null.
  DottedVersion module;
  DottedVersion newest_cuda;
  std::vector<Gpu> gpus;  // Those that the driver lists, or else those that it has on the bus.
};

using Check = Findings (*)(const CheckContext&);

// Runs `checks` on a stack and, for the default stack, on the environment of `python3` too.
Findings RunChecks(const std::vector<Check>& checks, const CheckContext& context);

// Each file of checks has one list.
std::vector<Check> BuildChecks();
std::vector<Check> DriverChecks();
std::vector<Check> FrameworkChecks();
std::vector<Check> HardwareChecks();
std::vector<Check> LibraryChecks();
std::vector<Check> ModuleChecks();
std::vector<Check> ToolkitChecks();
std::vector<Check> WheelChecks();

// These checks depend on the driver's version, so they are also asked about a future driver.
Findings CompatLibrary(const CheckContext& context);
Findings DriverCannotDriveGpu(const CheckContext& context);
Findings FrameworkBeyondTheDriver(const CheckContext& context);
Findings ToolkitBeyondTheDriver(const CheckContext& context);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_CHECK_H_
