// A check is one function from an inventory to findings. It says nothing unless it knows.

#ifndef GPUGATE_AGENT_DOCTOR_CHECK_H_
#define GPUGATE_AGENT_DOCTOR_CHECK_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/inventory/version.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// One stack of one node, with the questions that checks keep asking.
struct CheckContext {
  struct Gpu {
    std::string name;
    DottedVersion compute_capability;
  };

  CheckContext(const v1::Inventory& node, const v1::InstalledStack& examined);

  bool is_default() const { return stack.kind() == "default"; }
  // Whether a runner tried this stack's libcuda, and cuInit returned `status`.
  bool CudaSaid(int status) const;
  bool HasModule(std::string_view name) const;
  // Empty if unset.
  std::string Variable(const std::string& name) const;

  // The command that stops the loader from finding `library`.
  std::string HowToAvoid(const v1::Library& library) const;
  // The command that installs a package, under its name in each family of distributions.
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
  std::vector<Gpu> gpus;  // From the driver; or failing that, from the bus.
};

using Findings = std::vector<v1::Finding>;
using Check = Findings (*)(const CheckContext&);

struct Diagnosis {
  std::string id;
  std::string subject;
  std::string summary;
  std::vector<std::string> evidence;  // Empty lines are left out.
  std::string fix;
};
v1::Finding Error(const Diagnosis& diagnosis);
v1::Finding Warning(const Diagnosis& diagnosis);

// Lines of evidence.
std::string Cite(std::string_view what, const v1::Fact& fact);
std::string Cite(const v1::Library& library);

// One word for a POSIX shell.
std::string Quoted(std::string_view word);

// One for each file of checks.
std::vector<Check> BuildChecks();
std::vector<Check> DriverChecks();
std::vector<Check> FrameworkChecks();
std::vector<Check> HardwareChecks();
std::vector<Check> LibraryChecks();
std::vector<Check> ToolkitChecks();
Findings UnexplainedCudaError(const CheckContext& context);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_CHECK_H_
