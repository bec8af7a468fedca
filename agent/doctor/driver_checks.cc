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

std::string CiteModule(const Patient& patient) {
  return Cite("kernel module", patient.driver.kernel_module());
}

Findings StubLibrary(const Patient& patient) {
  for (const v1::Library& library : patient.stack.libraries()) {
    const bool wins = !library.found_by().empty() && library.shadowed_by().empty();
    const bool is_stub =
        library.kind() == "stub" || (&library == patient.libcuda && patient.CudaSaid(kStubLibrary));
    if (!wins || !is_stub) continue;
    return {Error({.id = "stub-library",
                   .summary = absl::StrCat("a stub, meant only for linking, supplies ",
                                           BaseName(library.path()),
                                           " (CUDA error 34); take it off the library path"),
                   .evidence = {Cite(library)},
                   .fix = patient.HowToAvoid(library)})};
  }
  return {};
}

Findings EmptyLibrary(const Patient& patient) {
  Findings findings;
  for (const v1::Library& library : patient.stack.libraries()) {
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

Findings CompatLibrary(const Patient& patient) {
  const v1::Library* libcuda = patient.libcuda;
  if (libcuda == nullptr || libcuda->kind() != "compat" || patient.CudaSaid(kSuccess)) return {};
  const DottedVersion version(libcuda->version().value());
  const bool differs = version.Contradicts(patient.module);
  if ((differs && version < patient.module) || patient.CudaSaid(kDriverMismatch)) {
    return {Error({.id = "compat-too-old",
                   .summary = absl::StrFormat("%s puts compat libcuda %s first, which cannot drive "
                                              "kernel module %s (CUDA error 803)",
                                              libcuda->found_by(), libcuda->version().value(),
                                              patient.driver.kernel_module().value()),
                   .evidence = {Cite(*libcuda), CiteModule(patient)},
                   .fix = patient.HowToAvoid(*libcuda)})};
  }
  const auto geforce = std::ranges::find_if(patient.gpus, [](const Patient::Gpu& gpu) {
    return absl::StrContains(gpu.name, "GeForce") || absl::StrContains(gpu.name, "TITAN");
  });
  const bool has_geforce = geforce != patient.gpus.end();
  if (!(differs && has_geforce) && !patient.CudaSaid(kCompatNotSupported)) return {};
  return {Error({.id = "compat-unsupported",
                 .summary = absl::StrCat("a compat libcuda does not work on ",
                                         has_geforce ? geforce->name : "this GPU",
                                         " (CUDA error 804); use the host's"),
                 .evidence = {Cite(*libcuda), CiteModule(patient)},
                 .fix = patient.HowToAvoid(*libcuda)})};
}

Findings VersionMismatch(const Patient& patient) {
  for (const char* component : {"libcuda", "nvml"}) {
    const v1::Library* library = PickedLibrary(patient.stack, component);
    if (library == nullptr || !library->kind().empty() ||
        !DottedVersion(library->version().value()).Contradicts(patient.module)) {
      continue;
    }
    const bool right_one_is_there =
        std::ranges::any_of(patient.stack.libraries(), [&](const v1::Library& other) {
          return other.shadowed_by() == library->path() &&
                 DottedVersion(other.version().value()) == patient.module;
        });
    return {Error(
        {.id = "driver-mismatch",
         .summary = absl::StrFormat(
             "the loaded kernel module is %s but %s is %s; %s",
             patient.driver.kernel_module().value(), component, library->version().value(),
             right_one_is_there ? "it shadows the one that fits" : "reboot, or reload the module"),
         .evidence = {CiteModule(patient), Cite(*library)},
         .fix = right_one_is_there ? patient.HowToAvoid(*library) : "sudo reboot"})};
  }
  return {};
}

// A container that was given no GPU still sees the host's module.
Findings NoUserSpace(const Patient& patient) {
  const bool expected =
      !patient.inventory.host().has_container() || patient.driver.has_uvm_device();
  if (!patient.driver.probed() || patient.driver.has_cuda_status() || patient.libcuda != nullptr ||
      !patient.module.known() || !expected) {
    return {};
  }
  return {Error({.id = "libcuda-missing",
                 .summary = "the kernel module is loaded, but the loader finds no libcuda.so.1",
                 .evidence = {CiteModule(patient)},
                 .fix = patient.HowToInstall(absl::StrCat("libnvidia-compute-", patient.module[0]),
                                             "nvidia-driver-cuda-libs")})};
}

Findings NoVisibleGpu(const Patient& patient) {
  const std::string name = "CUDA_VISIBLE_DEVICES";
  if (!patient.inventory.host().environment().contains(name) || patient.gpus.empty()) return {};
  const std::string value = patient.Variable(name);
  const bool hides_all =
      patient.driver.probed() ? patient.CudaSaid(kNoDevice) : value.empty() || value == "-1";
  if (!hides_all) return {};
  return {
      Error({.id = "no-visible-gpu",
             .summary = "CUDA_VISIBLE_DEVICES hides every GPU (CUDA error 100)",
             .evidence = {name + "=" + Quoted(value), "the node has " + patient.gpus.front().name},
             .fix = "unset " + name})};
}

Findings NoUvm(const Patient& patient) {
  if (!patient.HasModule("nvidia") || patient.HasModule("nvidia_uvm") || patient.CudaSaid(kSuccess))
    return {};
  const Diagnosis diagnosis = {
      .id = "uvm-not-loaded",
      .summary =
          "CUDA needs the module nvidia_uvm, which is not loaded, though nvidia-smi works without "
          "it",
      .evidence = {Cite("loaded modules:", patient.driver.loaded_modules()),
                   patient.inventory.cuda_error()},
      .fix = "sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0"};
  // Its absence has no error code of its own, and shows as one of these.
  constexpr int kNotInitialised = 3;
  constexpr int kOperatingSystem = 304;
  constexpr int kUnknown = 999;
  if (patient.CudaSaid(kUnknown) || patient.CudaSaid(kOperatingSystem) ||
      patient.CudaSaid(kNotInitialised)) {
    return {Error(diagnosis)};
  }
  // nvidia-modprobe loads it on demand.
  if (patient.driver.probed() || patient.driver.has_nvidia_modprobe()) return {};
  return {Warning(diagnosis)};
}

}  // namespace

std::vector<Check> DriverChecks() {
  return {StubLibrary, EmptyLibrary, CompatLibrary, VersionMismatch,
          NoUserSpace, NoVisibleGpu, NoUvm};
}

Findings UnexplainedCudaError(const Patient& patient) {
  if (patient.inventory.cuda_error().empty()) return {};
  return {Error(
      {.id = patient.driver.probed() ? "cuda-cannot-start" : "driver-not-answering",
       .summary = patient.inventory.cuda_error(),
       .evidence = {CiteModule(patient), patient.libcuda == nullptr ? "" : Cite(*patient.libcuda)},
       .fix = "sudo dmesg | grep -E 'NVRM|Xid'"})};
}

}  // namespace gpugate
