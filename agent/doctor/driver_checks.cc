// Whether the libcuda that the loader picks can talk to the kernel module.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/check.h"
#include "agent/doctor/driver_choice.h"
#include "agent/inventory/libraries.h"

namespace gpugate {
namespace {

// What cuInit returns.
constexpr int kSuccess = 0;
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;
constexpr int kDriverMismatch = 803;
constexpr int kCompatNotSupported = 804;

std::string CiteModule(const CheckContext& context) {
  return Cite("kernel module", context.driver.kernel_module());
}

Findings StubLibrary(const CheckContext& context) {
  for (const v1::Library& library : context.stack.libraries()) {
    const bool wins = !library.found_by().empty() && library.shadowed_by().empty();
    const bool is_stub = library.kind() == "stub" ||
                         (&library == context.libcuda && context.CuInitReturned(kStubLibrary));
    if (!wins || !is_stub) continue;
    return {Error({.id = "stub-library",
                   .summary = absl::StrCat("a stub, meant only for linking, supplies ",
                                           BaseName(library.path()),
                                           " (CUDA error 34); take it off the library path"),
                   .evidence = {Cite(library)},
                   .fix = context.HowToAvoid(library)})};
  }
  return {};
}

Findings EmptyLibrary(const CheckContext& context) {
  Findings findings;
  for (const v1::Library& library : context.stack.libraries()) {
    if (!library.picked() || library.kind() != "empty") continue;
    findings.push_back(Error(
        {.id = "empty-driver-library",
         .subject = library.component(),
         .summary = absl::StrCat("the loader picks an empty ", BaseName(library.path()),
                                 ", as is left in an image that was built with a GPU mounted"),
         .evidence = {Cite(library), library.real_path() + " has 0 bytes"},
         .fix = absl::StrCat("sudo rm ", Quoted(library.real_path()), " && sudo ldconfig")}));
  }
  return findings;
}

// WSL's libcuda talks to the Windows driver, and a Linux one looks for a module that is not there.
Findings LinuxDriverOnWsl(const CheckContext& context) {
  if (!context.inventory.host().has_wsl()) return {};
  for (const char* component : {"libcuda", "nvml"}) {
    const v1::Library* library = PickedLibrary(context.stack, component);
    const bool is_libcuda = library == context.libcuda;
    // Only a Linux driver's files have its version in their names.
    if (library == nullptr || library->version().source() != "file name" ||
        IsInside(library->real_path(), "/usr/lib/wsl") || library->kind() == "empty" ||
        (is_libcuda && context.CuInitReturned(kSuccess))) {
      continue;
    }
    std::set<std::string> packages;
    for (const auto& [name, version] : context.driver.packages()) {
      if (name.starts_with("lib") && version.starts_with(library->version().value())) {
        packages.insert(Quoted(name));
      }
    }
    const bool packaged = !packages.empty() && IsInside(library->real_path(), "/usr/lib");
    return {Error({.id = "linux-driver-on-wsl",
                   .summary = absl::StrFormat(
                       "%s of the Linux driver %s shadows WSL's, so %s; WSL uses only "
                       "the Windows driver",
                       BaseName(library->path()), library->version().value(),
                       is_libcuda ? "CUDA finds no GPU (CUDA error 100)" : "NVML fails"),
                   .evidence = {Cite(*library), "WSL's own is in /usr/lib/wsl/lib"},
                   .fix = packaged ? Fix("sudo apt-get remove " + absl::StrJoin(packages, " "))
                                   : context.HowToAvoid(*library)})};
  }
  return {};
}

// Whether every module on disk is known to be of another version, so that a reboot cannot help.
bool NoModuleMatches(const CheckContext& context, const v1::Library& library) {
  const auto& files = context.driver.module_files();
  return !context.in_container() && !files.empty() &&
         std::ranges::all_of(files, [&](const v1::KernelModuleFile& file) {
           return DottedVersion(file.version().value())
               .Contradicts(DottedVersion(library.version().value()));
         });
}

Findings VersionMismatch(const CheckContext& context) {
  for (const char* component : {"libcuda", "nvml"}) {
    const v1::Library* library = PickedLibrary(context.stack, component);
    const bool works = library == context.libcuda && context.CuInitReturned(kSuccess);
    if (library == nullptr || !library->kind().empty() || works ||
        !DottedVersion(library->version().value()).Contradicts(context.module)) {
      continue;
    }
    std::string advice = "reboot, or reload the module";
    Fix fix = HowToRunChosenDriver(context);
    if (context.MatchingCopyBehind(*library) != nullptr) {
      advice = "it shadows the one that fits";
      fix = context.HowToAvoid(*library);
    } else if (ChooseDriver(context).must_be_installed) {
      advice = "that driver does not suit the GPUs, so a reboot alone would not help";
    } else if (NoModuleMatches(context, *library)) {
      advice = "no module of that version is installed, so a reboot alone would not help";
      fix = HowToInstallDriver(context, InstalledDriver(context)) + " && sudo reboot";
    }
    return {Error({.id = "driver-mismatch",
                   .summary = absl::StrFormat("the loaded kernel module is %s but %s is %s; %s",
                                              context.driver.kernel_module().value(), component,
                                              library->version().value(), advice),
                   .evidence = {CiteModule(context), Cite(*library)},
                   .fix = fix})};
  }
  return {};
}

// A container that was given no GPU still sees the host's module.
Findings NoUserSpace(const CheckContext& context) {
  const bool expected = !context.in_container() || context.driver.has_uvm_device();
  if (!context.driver.probed() || context.driver.has_cuda_status() || context.libcuda != nullptr ||
      !context.module.known() || !expected) {
    return {};
  }
  const std::string install = context.HowToInstall(
      absl::StrCat("libnvidia-compute-", context.module[0]), "nvidia-driver-cuda-libs");
  return {Error(
      {.id = "libcuda-missing",
       .summary = "the kernel module is loaded, but the loader finds no libcuda.so.1",
       .evidence = {CiteModule(context)},
       .fix = ChooseDriver(context).must_be_installed ? HowToRunChosenDriver(context) : install})};
}

Findings NoVisibleGpu(const CheckContext& context) {
  const std::string name = "CUDA_VISIBLE_DEVICES";
  if (!context.inventory.host().environment().contains(name) || context.gpus.empty()) return {};
  const std::string value = context.Variable(name);
  const bool hides_all =
      context.driver.probed() ? context.CuInitReturned(kNoDevice) : value.empty() || value == "-1";
  if (!hides_all) return {};
  return {
      Error({.id = "no-visible-gpu",
             .summary = "CUDA_VISIBLE_DEVICES hides every GPU (CUDA error 100)",
             .evidence = {name + "=" + Quoted(value), "the node has " + context.gpus.front().name},
             .fix = "unset " + name})};
}

Findings NoUvm(const CheckContext& context) {
  if (!context.HasModule("nvidia") || context.HasModule("nvidia_uvm") ||
      context.CuInitReturned(kSuccess))
    return {};
  const Diagnosis diagnosis = {
      .id = "uvm-not-loaded",
      .summary =
          "CUDA needs the module nvidia_uvm, which is not loaded, though nvidia-smi works without "
          "it",
      .evidence = {Cite("loaded modules:", context.driver.loaded_modules()),
                   context.inventory.cuda_error()},
      .fix = "sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0"};
  // The missing module has no error code of its own, and shows as one of these.
  constexpr int kNotInitialised = 3;
  constexpr int kOperatingSystem = 304;
  constexpr int kUnknown = 999;
  if (context.CuInitReturned(kUnknown) || context.CuInitReturned(kOperatingSystem) ||
      context.CuInitReturned(kNotInitialised)) {
    return {Error(diagnosis)};
  }
  // nvidia-modprobe loads it on demand.
  if (context.driver.probed() || context.driver.has_nvidia_modprobe()) return {};
  return {Warning(diagnosis)};
}

}  // namespace

Findings CompatLibrary(const CheckContext& context) {
  const v1::Library* libcuda = context.libcuda;
  if (libcuda == nullptr || libcuda->kind() != "compat" || context.CuInitReturned(kSuccess))
    return {};
  const DottedVersion version(libcuda->version().value());
  const bool differs = version.Contradicts(context.module);
  const v1::Library* hosts = context.MatchingCopyBehind(*libcuda);
  Diagnosis diagnosis = {
      .id = "compat-too-old",
      .evidence = {Cite(*libcuda), CiteModule(context),
                   hosts == nullptr ? "" : "the host's libcuda: " + hosts->real_path()},
      .fix = context.HowToAvoid(*libcuda)};
  if ((differs && version < context.module) || context.CuInitReturned(kDriverMismatch)) {
    diagnosis.summary = absl::StrFormat(
        "%s puts compat libcuda %s first, which cannot drive kernel module %s (CUDA error 803)",
        libcuda->found_by(), libcuda->version().value(), context.driver.kernel_module().value());
    return {Error(diagnosis)};
  }
  diagnosis.id = "compat-unsupported";
  const auto geforce = std::ranges::find_if(context.gpus, &CheckContext::Gpu::is_geforce);
  const bool has_geforce = geforce != context.gpus.end();
  if ((differs && has_geforce) || context.CuInitReturned(kCompatNotSupported)) {
    diagnosis.summary =
        absl::StrCat("a compat libcuda does not work on ", has_geforce ? geforce->name : "this GPU",
                     " (CUDA error 804); use the host's, or upgrade the host's driver");
    return {Error(diagnosis)};
  }
  for (const CheckContext::Gpu& gpu : context.gpus) {
    if (!differs || version[0] <= DriversFor(gpu.compute_capability).last_branch) continue;
    diagnosis.summary = absl::StrFormat(
        "compat libcuda %s is from a branch that no longer supports %s; use the "
        "host's",
        libcuda->version().value(), gpu.name);
    return {Error(diagnosis)};
  }
  return {};
}

std::vector<Check> DriverChecks() {
  return {StubLibrary,     EmptyLibrary, CompatLibrary, LinuxDriverOnWsl,
          VersionMismatch, NoUserSpace,  NoVisibleGpu,  NoUvm};
}

}  // namespace gpugate
