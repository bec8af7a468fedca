// Whether the libcuda that the loader picks can talk to the kernel module.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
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
    const bool is_stub =
        library.kind() == "stub" || (&library == context.libcuda && context.CudaSaid(kStubLibrary));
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

Findings CompatLibrary(const CheckContext& context) {
  const v1::Library* libcuda = context.libcuda;
  if (libcuda == nullptr || libcuda->kind() != "compat" || context.CudaSaid(kSuccess)) return {};
  const DottedVersion version(libcuda->version().value());
  const bool differs = version.Contradicts(context.module);
  if ((differs && version < context.module) || context.CudaSaid(kDriverMismatch)) {
    return {Error({.id = "compat-too-old",
                   .summary = absl::StrFormat("%s puts compat libcuda %s first, which cannot drive "
                                              "kernel module %s (CUDA error 803)",
                                              libcuda->found_by(), libcuda->version().value(),
                                              context.driver.kernel_module().value()),
                   .evidence = {Cite(*libcuda), CiteModule(context)},
                   .fix = context.HowToAvoid(*libcuda)})};
  }
  const auto geforce = std::ranges::find_if(context.gpus, [](const CheckContext::Gpu& gpu) {
    return absl::StrContains(gpu.name, "GeForce") || absl::StrContains(gpu.name, "TITAN");
  });
  const bool has_geforce = geforce != context.gpus.end();
  if (!(differs && has_geforce) && !context.CudaSaid(kCompatNotSupported)) return {};
  return {Error({.id = "compat-unsupported",
                 .summary = absl::StrCat("a compat libcuda does not work on ",
                                         has_geforce ? geforce->name : "this GPU",
                                         " (CUDA error 804); use the host's"),
                 .evidence = {Cite(*libcuda), CiteModule(context)},
                 .fix = context.HowToAvoid(*libcuda)})};
}

Findings VersionMismatch(const CheckContext& context) {
  for (const char* component : {"libcuda", "nvml"}) {
    const v1::Library* library = PickedLibrary(context.stack, component);
    if (library == nullptr || !library->kind().empty() ||
        !DottedVersion(library->version().value()).Contradicts(context.module)) {
      continue;
    }
    const bool right_one_is_there =
        std::ranges::any_of(context.stack.libraries(), [&](const v1::Library& other) {
          return other.shadowed_by() == library->path() &&
                 DottedVersion(other.version().value()) == context.module;
        });
    return {Error(
        {.id = "driver-mismatch",
         .summary = absl::StrFormat(
             "the loaded kernel module is %s but %s is %s; %s",
             context.driver.kernel_module().value(), component, library->version().value(),
             right_one_is_there ? "it shadows the one that fits" : "reboot, or reload the module"),
         .evidence = {CiteModule(context), Cite(*library)},
         .fix = right_one_is_there ? context.HowToAvoid(*library) : "sudo reboot"})};
  }
  return {};
}

// A container that was given no GPU still sees the host's module.
Findings NoUserSpace(const CheckContext& context) {
  const bool expected =
      !context.inventory.host().has_container() || context.driver.has_uvm_device();
  if (!context.driver.probed() || context.driver.has_cuda_status() || context.libcuda != nullptr ||
      !context.module.known() || !expected) {
    return {};
  }
  return {Error({.id = "libcuda-missing",
                 .summary = "the kernel module is loaded, but the loader finds no libcuda.so.1",
                 .evidence = {CiteModule(context)},
                 .fix = context.HowToInstall(absl::StrCat("libnvidia-compute-", context.module[0]),
                                             "nvidia-driver-cuda-libs")})};
}

Findings NoVisibleGpu(const CheckContext& context) {
  const std::string name = "CUDA_VISIBLE_DEVICES";
  if (!context.inventory.host().environment().contains(name) || context.gpus.empty()) return {};
  const std::string value = context.Variable(name);
  const bool hides_all =
      context.driver.probed() ? context.CudaSaid(kNoDevice) : value.empty() || value == "-1";
  if (!hides_all) return {};
  return {
      Error({.id = "no-visible-gpu",
             .summary = "CUDA_VISIBLE_DEVICES hides every GPU (CUDA error 100)",
             .evidence = {name + "=" + Quoted(value), "the node has " + context.gpus.front().name},
             .fix = "unset " + name})};
}

Findings NoUvm(const CheckContext& context) {
  if (!context.HasModule("nvidia") || context.HasModule("nvidia_uvm") || context.CudaSaid(kSuccess))
    return {};
  const Diagnosis diagnosis = {
      .id = "uvm-not-loaded",
      .summary =
          "CUDA needs the module nvidia_uvm, which is not loaded, though nvidia-smi works without "
          "it",
      .evidence = {Cite("loaded modules:", context.driver.loaded_modules()),
                   context.inventory.cuda_error()},
      .fix = "sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0"};
  // Its absence has no error code of its own, and shows as one of these.
  constexpr int kNotInitialised = 3;
  constexpr int kOperatingSystem = 304;
  constexpr int kUnknown = 999;
  if (context.CudaSaid(kUnknown) || context.CudaSaid(kOperatingSystem) ||
      context.CudaSaid(kNotInitialised)) {
    return {Error(diagnosis)};
  }
  // nvidia-modprobe loads it on demand.
  if (context.driver.probed() || context.driver.has_nvidia_modprobe()) return {};
  return {Warning(diagnosis)};
}

}  // namespace

std::vector<Check> DriverChecks() {
  return {StubLibrary, EmptyLibrary, CompatLibrary, VersionMismatch,
          NoUserSpace, NoVisibleGpu, NoUvm};
}

Findings UnexplainedCudaError(const CheckContext& context) {
  if (context.inventory.cuda_error().empty()) return {};
  return {Error(
      {.id = context.driver.probed() ? "cuda-cannot-start" : "driver-not-answering",
       .summary = context.inventory.cuda_error(),
       .evidence = {CiteModule(context), context.libcuda == nullptr ? "" : Cite(*context.libcuda)},
       .fix = "sudo dmesg | grep -E 'NVRM|Xid'"})};
}

}  // namespace gpugate
