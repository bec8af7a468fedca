// Whether the toolkit fits the driver and the GPUs, and whether it is clear which one is meant.

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/doctor/cuda_choice.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/root.h"
#include "agent/inventory/toolkits.h"

namespace gpugate {
namespace {

std::string HowToChoose(const std::string& toolkit) {
  return absl::StrCat("export CUDA_HOME=", Quoted(toolkit), " PATH=", Quoted(Join(toolkit, "bin")),
                      ":\"$PATH\"");
}

// It is libcuda, and not the kernel module, that sets the newest CUDA.
DottedVersion DriverVersion(const CheckContext& context) {
  const DottedVersion user_space(context.driver.user_space().value());
  return user_space.known() ? user_space : context.module;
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
        .fix = HowToGetChosenCuda(context)};
    findings.push_back(runs ? Warning(diagnosis) : Error(diagnosis));
  }
  return findings;
}

// The toolkit for all tools to agree on, or empty if they agree already.
std::string ToolkitToAgreeOn(const CheckContext& context) {
  std::vector<std::string> paths;
  for (const v1::ToolkitPointer& pointer : context.inventory.toolkit_pointers()) {
    if (pointer.toolkit().empty() || pointer.name() == "CONDA_PREFIX") continue;
    // The link's toolkit comes first, since choosing another one would take root to complete.
    paths.insert(pointer.name() == "/usr/local/cuda" ? paths.begin() : paths.end(),
                 pointer.toolkit());
  }
  if (context.toolkit == nullptr || std::set(paths.begin(), paths.end()).size() < 2) return "";
  const DottedVersion chosen = ChooseCuda(context);
  for (const std::string& path : paths) {
    const v1::Toolkit* toolkit = FindToolkit(context.inventory, path);
    const DottedVersion cuda(toolkit == nullptr ? "" : toolkit->version().value());
    // Other fixes install libraries for the chosen major version.
    if (!cuda.known() || (cuda[0] == chosen[0] && SuitsNode(context, cuda))) return path;
  }
  return "/usr/local/cuda-" + chosen.Text();
}

// The toolkit that a wrong CUDA_HOME most likely meant, or empty.
std::string Intended(const CheckContext& context, const v1::ToolkitPointer& pointer) {
  if (std::string agreed = ToolkitToAgreeOn(context); !agreed.empty()) return agreed;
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
  const std::string agreed = context.is_default() ? ToolkitToAgreeOn(context) : "";
  if (agreed.empty()) return {};
  std::vector<std::string> evidence;
  for (const v1::ToolkitPointer& pointer : context.inventory.toolkit_pointers()) {
    if (pointer.toolkit().empty() || pointer.name() == "CONDA_PREFIX") continue;
    evidence.push_back(pointer.name() + " leads to " + pointer.toolkit());
  }
  return {Warning({.id = "toolkits-disagree",
                   .summary = "different tools will choose different CUDA toolkits",
                   .evidence = evidence,
                   .fix = HowToChoose(agreed)})};
}

}  // namespace

Findings ToolkitBeyondTheDriver(const CheckContext& context) {
  if (context.toolkit == nullptr || !context.newest_cuda.known()) return {};
  const DottedVersion cuda = DottedVersion(context.toolkit->version().value()).Release();
  if (!IsKnownMajor(cuda) || cuda <= context.newest_cuda) return {};
  Diagnosis diagnosis = {
      .id = "toolkit-too-new",
      .evidence = {Cite("toolkit", context.toolkit->version()),
                   Cite("the driver supports CUDA", context.driver.newest_cuda())},
      .fix = HowToGetChosenCuda(context)};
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

std::vector<Check> ToolkitChecks() {
  return {ToolkitBeyondTheDriver, NoCodeForGpu, BadCudaHome, Disagreement};
}

}  // namespace gpugate
