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

std::string HowToGetCuda(const CheckContext& context, const DottedVersion& cuda) {
  const std::string& origin = context.toolkit->origin();
  if (origin == "conda") {
    return absl::StrCat("conda install --prefix ", Quoted(context.toolkit->path()),
                        " cuda-version=", cuda.Text());
  }
  if (origin == "pip") {
    return absl::StrCat(context.Pip(), " install 'cuda-toolkit[all]==", cuda.Text(), ".*'");
  }
  const std::string package = absl::StrCat("cuda-toolkit-", cuda[0], "-", cuda[1]);
  return context.HowToInstall(package, package);
}

// The one whose version sets the newest CUDA.
DottedVersion DriverVersion(const CheckContext& context) {
  const DottedVersion user_space(context.driver.user_space().value());
  return user_space.known() ? user_space : context.module;
}

Findings BeyondTheDriver(const CheckContext& context) {
  if (context.toolkit == nullptr || !context.newest_cuda.known()) return {};
  const DottedVersion cuda = DottedVersion(context.toolkit->version().value()).Release();
  if (!IsKnownMajor(cuda) || cuda <= context.newest_cuda) return {};
  Diagnosis diagnosis = {
      .id = "toolkit-too-new",
      .evidence = {Cite("toolkit", context.toolkit->version()),
                   Cite("the driver supports CUDA", context.driver.newest_cuda())},
      .fix = HowToGetCuda(context, context.newest_cuda)};
  const DottedVersion driver = DriverVersion(context);
  const DottedVersion oldest = OldestDriverFor(cuda);
  // From CUDA 11, a release runs on any driver of its major version.
  if (cuda[0] > context.newest_cuda[0] || cuda[0] < 11 || (driver.known() && driver < oldest)) {
    diagnosis.summary =
        absl::StrFormat("CUDA %s needs driver %s or later, and this driver supports up to CUDA %s",
                        cuda.Text(), oldest.Text(), context.newest_cuda.Text());
    return {Error(diagnosis)};
  }
  if (!IsKnownRelease(cuda) && !context.driver.probed()) return {};
  diagnosis.id = "ptx-too-new";
  diagnosis.summary = absl::StrFormat(
      "the driver supports CUDA %s, so machine code from CUDA %s runs but its PTX will not load "
      "(CUDA error 222)",
      context.newest_cuda.Text(), cuda.Text());
  return {Warning(diagnosis)};
}

Findings NoCodeForGpu(const CheckContext& context) {
  if (context.toolkit == nullptr) return {};
  const DottedVersion cuda = DottedVersion(context.toolkit->version().value()).Release();
  Findings findings;
  for (const CheckContext::Gpu& gpu : context.gpus) {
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
        .evidence = {Cite("toolkit", context.toolkit->version())},
        .fix = HowToGetCuda(context, CudaThatSuits(gpu.compute_capability))};
    findings.push_back(runs ? Warning(diagnosis) : Error(diagnosis));
  }
  return findings;
}

// The toolkit that a wrong CUDA_HOME most likely meant, or empty.
std::string Intended(const CheckContext& context, const v1::ToolkitPointer& pointer) {
  if (pointer.exists() && BaseName(pointer.value()) == "bin") return Parent(pointer.value());
  if (context.toolkit != nullptr && context.toolkit->origin() != "pip")
    return context.toolkit->path();
  for (const v1::Toolkit& toolkit : context.inventory.toolkits()) {
    if (toolkit.origin() != "pip") return toolkit.path();
  }
  return "";
}

Findings BadCudaHome(const CheckContext& context) {
  Findings findings;
  for (const v1::ToolkitPointer& pointer : context.inventory.toolkit_pointers()) {
    const bool ends_in_bin = BaseName(pointer.value()) == "bin";
    if (!context.is_default() || !pointer.name().starts_with("CUDA_") ||
        (pointer.exists() && !ends_in_bin))
      continue;
    const std::string intended = Intended(context, pointer);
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

Findings Disagreement(const CheckContext& context) {
  std::set<std::string> toolkits;
  std::vector<std::string> evidence;
  for (const v1::ToolkitPointer& pointer : context.inventory.toolkit_pointers()) {
    if (pointer.toolkit().empty() || pointer.name() == "CONDA_PREFIX") continue;
    toolkits.insert(pointer.toolkit());
    evidence.push_back(pointer.name() + " leads to " + pointer.toolkit());
  }
  if (!context.is_default() || toolkits.size() < 2 || context.toolkit == nullptr) return {};
  const std::string& active = context.toolkit->path();
  std::string fix = HowToChoose(active);
  for (const v1::ToolkitPointer& pointer : context.inventory.toolkit_pointers()) {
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
