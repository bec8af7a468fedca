// Whether the toolkit fits the driver and the GPUs, and whether it is clear which one is meant.

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/root.h"
#include "agent/inventory/toolkits.h"

namespace gpugate {
namespace {

std::string HowToChoose(const std::string& toolkit) {
  return absl::StrCat("export CUDA_HOME=", Quoted(toolkit), " PATH=", Quoted(Join(toolkit, "bin")),
                      ":\"$PATH\"");
}

std::string HowToGetCuda(const Patient& patient, const DottedVersion& cuda) {
  const std::string& origin = patient.toolkit->origin();
  if (origin == "conda") {
    return absl::StrCat("conda install --prefix ", Quoted(patient.toolkit->path()),
                        " cuda-version=", cuda.Text());
  }
  if (origin == "pip") {
    return absl::StrCat(patient.Pip(), " install 'cuda-toolkit[all]==", cuda.Text(), ".*'");
  }
  const std::string package = absl::StrCat("cuda-toolkit-", cuda[0], "-", cuda[1]);
  return patient.HowToInstall(package, package);
}

// The one whose version sets the newest CUDA.
DottedVersion DriverVersion(const Patient& patient) {
  const DottedVersion user_space(patient.driver.user_space().value());
  return user_space.known() ? user_space : patient.module;
}

Findings BeyondTheDriver(const Patient& patient) {
  if (patient.toolkit == nullptr || !patient.newest_cuda.known()) return {};
  const DottedVersion cuda = DottedVersion(patient.toolkit->version().value()).Release();
  if (!IsKnownMajor(cuda) || cuda <= patient.newest_cuda) return {};
  Diagnosis diagnosis = {
      .id = "toolkit-too-new",
      .evidence = {Cite("toolkit", patient.toolkit->version()),
                   Cite("the driver supports CUDA", patient.driver.newest_cuda())},
      .fix = HowToGetCuda(patient, patient.newest_cuda)};
  const DottedVersion driver = DriverVersion(patient);
  const DottedVersion oldest = OldestDriverFor(cuda);
  // From CUDA 11, a release runs on any driver of its major version.
  if (cuda[0] > patient.newest_cuda[0] || cuda[0] < 11 || (driver.known() && driver < oldest)) {
    diagnosis.summary =
        absl::StrFormat("CUDA %s needs driver %s or later, and this driver supports up to CUDA %s",
                        cuda.Text(), oldest.Text(), patient.newest_cuda.Text());
    return {Error(diagnosis)};
  }
  if (!IsKnownRelease(cuda) && !patient.driver.probed()) return {};
  diagnosis.id = "ptx-too-new";
  diagnosis.summary = absl::StrFormat(
      "the driver supports CUDA %s, so machine code from CUDA %s runs but its PTX will not load "
      "(CUDA error 222)",
      patient.newest_cuda.Text(), cuda.Text());
  return {Warning(diagnosis)};
}

Findings NoCodeForGpu(const Patient& patient) {
  if (patient.toolkit == nullptr) return {};
  const DottedVersion cuda = DottedVersion(patient.toolkit->version().value()).Release();
  Findings findings;
  for (const Patient::Gpu& gpu : patient.gpus) {
    const GpuSupport support = SupportFor(cuda, gpu.compute_capability);
    if (support == GpuSupport::kUnknown || support == GpuSupport::kNative) continue;
    const bool runs = support == GpuSupport::kCompatible;
    const Diagnosis diagnosis = {
        .id = runs ? "gpu-not-native" : "no-code-for-gpu",
        .subject = "toolkit",
        .summary = absl::StrFormat("CUDA %s %s %s (compute capability %s)%s", cuda.Text(),
                                   runs ? "cannot target" : "has no code for", gpu.name,
                                   gpu.compute_capability.Text(),
                                   runs ? ", though code for an earlier GPU runs on it" : ""),
        .evidence = {Cite("toolkit", patient.toolkit->version())},
        .fix = HowToGetCuda(patient, CudaThatSuits(gpu.compute_capability))};
    findings.push_back(runs ? Warning(diagnosis) : Error(diagnosis));
  }
  return findings;
}

// The toolkit that a wrong CUDA_HOME most likely meant, or empty.
std::string Intended(const Patient& patient, const v1::ToolkitPointer& pointer) {
  if (pointer.exists() && BaseName(pointer.value()) == "bin") return Parent(pointer.value());
  if (patient.toolkit != nullptr && patient.toolkit->origin() != "pip")
    return patient.toolkit->path();
  for (const v1::Toolkit& toolkit : patient.inventory.toolkits()) {
    if (toolkit.origin() != "pip") return toolkit.path();
  }
  return "";
}

Findings BadCudaHome(const Patient& patient) {
  Findings findings;
  for (const v1::ToolkitPointer& pointer : patient.inventory.toolkit_pointers()) {
    const bool ends_in_bin = BaseName(pointer.value()) == "bin";
    if (!patient.is_default() || !pointer.name().starts_with("CUDA_") ||
        (pointer.exists() && !ends_in_bin))
      continue;
    const std::string intended = Intended(patient, pointer);
    findings.push_back(
        Error({.id = "bad-cuda-home",
               .subject = pointer.name(),
               .summary = pointer.name() + (pointer.exists()
                                                ? " ends in /bin; it must name the folder above"
                                                : " names a folder that does not exist"),
               .evidence = {pointer.name() + "=" + pointer.value()},
               .fix = intended.empty()
                          ? "unset " + pointer.name()
                          : absl::StrCat("export ", pointer.name(), "=", Quoted(intended))}));
  }
  return findings;
}

Findings Disagreement(const Patient& patient) {
  std::set<std::string> toolkits;
  std::vector<std::string> evidence;
  for (const v1::ToolkitPointer& pointer : patient.inventory.toolkit_pointers()) {
    if (pointer.toolkit().empty() || pointer.name() == "CONDA_PREFIX") continue;
    toolkits.insert(pointer.toolkit());
    evidence.push_back(pointer.name() + " leads to " + pointer.toolkit());
  }
  if (!patient.is_default() || toolkits.size() < 2 || patient.toolkit == nullptr) return {};
  const std::string& active = patient.toolkit->path();
  std::string fix = HowToChoose(active);
  for (const v1::ToolkitPointer& pointer : patient.inventory.toolkit_pointers()) {
    if (pointer.name() == "/usr/local/cuda" && pointer.toolkit() != active) {
      // Going along with the link needs no root.
      fix = HowToChoose(pointer.toolkit().empty() ? active : pointer.toolkit());
    }
  }
  return {Warning({.id = "toolkits-disagree",
                   .summary = "different tools will choose different CUDA toolkits",
                   .evidence = evidence,
                   .fix = fix})};
}

}  // namespace

std::vector<Check> ToolkitChecks() {
  return {BeyondTheDriver, NoCodeForGpu, BadCudaHome, Disagreement};
}

}  // namespace gpugate
