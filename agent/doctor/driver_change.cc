#include "agent/doctor/driver_change.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/doctor/driver_choice.h"
#include "agent/inventory/library_facts.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

// A container runtime puts a compat libcuda first only while that is newer than the host's. It
// does so with a link in the system's folder, or with a file 00-compat-*.conf for the loader.
bool IsRuntimesCompat(const v1::Library& library) {
  return library.kind() == "compat" &&
         (!absl::StrContains(library.real_path(), "compat/") ||
          BaseName(library.configured_in()).starts_with("00-compat-"));
}

// The inventory as it would be once the new driver is installed and loaded.
v1::Inventory WithDriver(const CheckContext& now, const std::string& version) {
  const v1::Fact fact = MakeFact(version, "", "--driver");
  v1::Inventory inventory = now.inventory;
  inventory.clear_cuda_error();
  v1::Driver& driver = *inventory.mutable_driver();
  driver.Clear();
  *driver.mutable_kernel_module() = *driver.mutable_user_space() = fact;
  *driver.mutable_module_flavour() = MakeFact(InstalledDriver(now).flavour, "", "kept");
  for (v1::InstalledStack& stack : *inventory.mutable_stacks()) {
    for (v1::Library& library : *stack.mutable_libraries()) {
      if (library.component() != "libcuda") continue;
      if (now.in_container() && IsRuntimesCompat(library) &&
          DottedVersion(library.version().value()) < DottedVersion(version)) {
        library.clear_kind();
      }
      if (library.kind().empty()) *library.mutable_version() = fact;
      if (library.picked() && stack.name() == now.stack.name() && library.has_version() &&
          DottedVersion(library.version().value()) > DottedVersion(version)) {
        *driver.mutable_user_space() = library.version();
      }
    }
  }
  *driver.mutable_newest_cuda() =
      MakeFact(NewestCudaOf(DottedVersion(driver.user_space().value())).Text(), "",
               "NVIDIA's table of drivers");
  return inventory;
}

// Says where the tables end, so that silence is never mistaken for knowledge.
Findings BeyondTheTables(const CheckContext& then) {
  const std::string& version = then.driver.kernel_module().value();
  Findings findings;
  if (!NewestCudaOf(then.module).known() && then.module[0] > kLastProprietaryBranch) {
    findings.push_back(Warning(
        {.id = "driver-unknown",
         .summary = absl::StrCat("driver ", version,
                                 " is newer than gpugate's tables, so it may "
                                 "have dropped a GPU that they list; read its release notes"),
         .evidence = {Cite("driver", then.driver.kernel_module())},
         .fix = "nvidia-smi --query-gpu=name,compute_cap --format=csv"}));
  }
  const std::vector<NodeGpu> gpus = GpusToDrive(then);
  const auto unknown = std::ranges::find(gpus, DottedVersion(), &NodeGpu::compute_capability);
  if (gpus.empty() || unknown != gpus.end()) {
    findings.push_back(Warning(
        {.id = "gpu-unknown",
         .summary = gpus.empty() ? "no GPU can be seen, so none was checked against the driver"
                                 : absl::StrCat("gpugate cannot tell whether driver ", version,
                                                " supports ", unknown->name),
         .evidence = {Cite("driver", then.driver.kernel_module())},
         .fix = "lspci -nn -d 10de:"}));
  }
  return findings;
}

// The cases in which the upgrade does not keep the module's flavour unless it is told to.
Findings FlavourAtRisk(const CheckContext& now, const CheckContext& then) {
  if (ChooseDriver(then).must_be_installed) return {};
  const DriverBuild old = InstalledDriver(now);
  const std::string& version = then.driver.kernel_module().value();
  const int branch = then.module[0];
  const std::string evidence = Cite("the module is", then.driver.module_flavour());
  for (const NodeGpu& gpu : GpusToDrive(then)) {
    if (gpu.drivers.open || branch < kFirstOpenByDefaultBranch ||
        old.branch() >= kFirstOpenByDefaultBranch) {
      continue;
    }
    return {Warning({.id = "needs-proprietary-module",
                     .summary = absl::StrFormat("driver %s comes with the open kernel module by "
                                                "default, and %s needs the proprietary one",
                                                version, gpu.name),
                     .evidence = {evidence, "compute capability " + gpu.compute_capability.Text()},
                     .fix = HowToInstallDriver(then, {version, "proprietary"})})};
  }
  const bool loses_open = old.flavour == "open" && branch < kFirstOpenBranch;
  if (!loses_open && (old.flavour != "proprietary" || branch <= kLastProprietaryBranch)) return {};
  const std::string other = loses_open ? "proprietary" : "open";
  return {Warning({.id = "module-flavour-changes",
                   .summary = absl::StrFormat("the node has the %s kernel module, and driver %s is "
                                              "known to have only the %s one",
                                              old.flavour, version, other),
                   .evidence = {evidence},
                   .fix = HowToInstallDriver(then, {version, other})})};
}

Findings FabricManagerLeftBehind(const CheckContext& now, const DriverChange& change) {
  const std::string nvswitch = NvswitchEvidence(now);
  const v1::Fact& manager = now.driver.fabric_manager();
  const DottedVersion wanted(change.version);
  const DottedVersion version =
      manager.value().empty() ? now.module : DottedVersion(manager.value());
  const bool visible = !manager.path().empty();
  // The GPU Operator's driver container brings its own fabric manager.
  if (nvswitch.empty() || version == wanted || (!visible && change.with_fabric_manager)) return {};
  const Diagnosis diagnosis = {
      .id = "fabric-manager",
      .summary = absl::StrFormat(
          "%s must change to exactly the version of driver %s together with it, or CUDA will not "
          "start (CUDA error 802)",
          manager.value().empty() ? "the host's fabric manager"
                                  : "fabric manager " + manager.value(),
          change.version),
      .evidence = {nvswitch, Cite("fabric manager", manager)},
      .fix = HowToInstallFabricManager(now, change.version)};
  const bool breaks = visible && version.Contradicts(wanted) && !change.with_fabric_manager;
  return {breaks ? Error(diagnosis) : Warning(diagnosis)};
}

// A compat folder that is picked and would be older is an error of CompatLibrary's. These are the
// ones that may be: a folder that programs can opt into, and one in the new driver's own branch.
Findings CompatAtRisk(const CheckContext& now, const CheckContext& then) {
  const std::string& version = then.driver.kernel_module().value();
  for (const v1::Library& library : then.stack.libraries()) {
    if (library.component() != "libcuda" || library.kind() != "compat") continue;
    const DottedVersion compat(library.version().value());
    const bool undecided =
        library.picked() && compat != then.module && !compat.Contradicts(then.module);
    const bool overtaken = !library.picked() && now.module.known() && compat >= now.module &&
                           compat < then.module && compat.Contradicts(then.module);
    if (!undecided && !overtaken) continue;
    return {Warning({.id = "compat-too-old",
                     .summary = absl::StrFormat(
                         "compat libcuda %s %s older than driver %s, and then fails in "
                         "every program that loads it (CUDA error 803)",
                         VersionText(library), undecided ? "may be" : "would be", version),
                     .evidence = {Cite(library)},
                     .fix = then.HowToAvoid(library)})};
  }
  return {};
}

Diagnosis NoLinuxDriverOnWsl(const CheckContext& now) {
  return Error({.id = "linux-driver-on-wsl",
                .summary = "WSL uses the Windows driver, and a Linux driver would shadow its "
                           "libcuda; upgrade the driver in Windows",
                .evidence = {Cite("this is", now.inventory.host().wsl())},
                .fix = "/usr/lib/wsl/lib/nvidia-smi --query-gpu=driver_version --format=csv"});
}

}  // namespace

absl::Status CheckDriverVersion(const std::string& version) {
  if (!Capture(version, R"(^([1-9]\d{2,3})(?:\.\d{1,4}){0,2}$)").empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--driver: \"", Printable(version),
                   "\" is not a driver's version such as 580.95.05, or a branch such as 580"));
}

std::vector<v1::Finding> WhatWouldBreak(const DriverChange& change, const v1::Inventory& inventory,
                                        const std::string& stack) {
  v1::Inventory before = inventory;
  const auto position = std::ranges::find(before.stacks(), stack, &v1::InstalledStack::name) -
                        before.stacks().begin();
  const int index = static_cast<int>(position);
  if (index == before.stacks_size()) before.add_stacks()->set_name(stack);
  const CheckContext now(before, before.stacks(index));
  if (before.host().has_wsl()) return ToFindings({NoLinuxDriverOnWsl(now)}, before.host());
  const v1::Inventory after = WithDriver(now, change.version);
  const CheckContext then(after, after.stacks(index));

  Findings diagnoses =
      RunChecks({CompatLibrary, ToolkitBeyondTheDriver, FrameworkBeyondTheDriver}, then);
  std::erase_if(diagnoses, [&](const Diagnosis& diagnosis) {
    const v1::Finding finding = ToFindings({diagnosis}, after.host()).front();
    return std::ranges::any_of(now.stack.findings(), [&](const v1::Finding& present) {
      return IsSameFault(finding, present);
    });
  });
  const Findings undriven = DriverCannotDriveGpu(then);
  diagnoses.insert(diagnoses.begin(), undriven.begin(), undriven.end());
  // A fabric manager for a driver that cannot be used would undo the fix for that driver.
  for (const Findings& more :
       {undriven.empty() ? FabricManagerLeftBehind(now, change) : Findings(),
        FlavourAtRisk(now, then), CompatAtRisk(now, then), BeyondTheTables(then)}) {
    std::ranges::copy(more, std::back_inserter(diagnoses));
  }
  return ToFindings(diagnoses, after.host());
}

}  // namespace gpugate
