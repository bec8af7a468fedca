// Whether each framework's build fits the CUDA, the driver and the GPUs that are there.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/check.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

// The package to ask pip for. Empty if there is no build for that CUDA.
std::string BuildFor(const v1::Framework& framework, const DottedVersion& cuda) {
  const std::string exact = absl::StrCat(cuda[0], cuda[1]);
  if (framework.name() == "CuPy") {
    return cuda >= DottedVersion{11, 2} ? absl::StrCat("cupy-cuda", cuda[0], "x")
                                        : "cupy-cuda" + exact;
  }
  if (framework.name() == "DALI")
    return absl::StrCat("nvidia-dali-cuda", cuda[0], cuda == DottedVersion{10, 2} ? 2 : 0);
  if (framework.name() == "MXNet") {
    if (cuda[0] > 11) return "";
    return cuda >= DottedVersion{11, 2} ? "mxnet-cu112" : "mxnet-cu" + exact;
  }
  // The releases that PyTorch publishes wheels for, newest first.
  for (const DottedVersion& release :
       {DottedVersion{13, 0}, DottedVersion{12, 8}, DottedVersion{12, 6}, DottedVersion{12, 4},
        DottedVersion{12, 1}, DottedVersion{11, 8}, DottedVersion{10, 2}}) {
    if (release[0] == cuda[0] &&
        (release <= cuda || release == DottedVersion{12, 1} || release[0] == 11)) {
      return absl::StrCat("torch --index-url https://download.pytorch.org/whl/cu", release[0],
                          release[1]);
    }
  }
  return "";
}

std::string HowToReplace(const CheckContext& context, const v1::Framework& framework,
                         const DottedVersion& cuda) {
  const std::string build = BuildFor(framework, cuda.Release());
  if (build.empty()) {
    // There is no build to change to, so the CUDA must change.
    const std::string package =
        absl::StrCat("cuda-toolkit-", DottedVersion(framework.built_for().value())[0]);
    return context.HowToInstall(package, package);
  }
  return absl::StrCat(context.Pip(), " uninstall -y ", Quoted(framework.package()), " && ",
                      context.Pip(), " install ", build);
}

// The CUDA runtimes that the framework could load, the toolkit's first.
std::vector<DottedVersion> RuntimesOf(const CheckContext& context) {
  std::vector<DottedVersion> runtimes;
  if (context.toolkit != nullptr) runtimes.emplace_back(context.toolkit->version().value());
  for (const v1::Library& library : context.stack.libraries()) {
    if (library.component() != "cudart" || library.found_by().empty()) continue;
    const std::string name = BaseName(library.path());
    runtimes.emplace_back(library.has_version() ? library.version().value()
                                                : name.substr(name.find(".so.") + 4));
  }
  return runtimes;
}

bool Fits(const v1::Framework& framework, const DottedVersion& runtime) {
  const DottedVersion built_for(framework.built_for().value());
  // From CUDA 11, libraries keep their names within a major version.
  const bool exact = built_for[0] < 11 || framework.name() == "CuPy";
  return !(exact ? built_for : DottedVersion{built_for[0]}).Contradicts(runtime);
}

Findings CudaIsNotThere(const CheckContext& context) {
  const std::vector<DottedVersion> runtimes = RuntimesOf(context);
  Findings findings;
  for (const v1::Framework& framework : context.stack.frameworks()) {
    const DottedVersion built_for(framework.built_for().value());
    if (!IsKnownMajor(built_for) || framework.self_contained() ||
        std::ranges::any_of(
            runtimes, [&](const DottedVersion& runtime) { return Fits(framework, runtime); })) {
      continue;
    }
    // With no GPU it does not matter, and PyTorch has kept its runtime in too many places to be
    // sure.
    if (runtimes.empty() &&
        (framework.name() == "PyTorch" || (context.driver.probed() && context.gpus.empty())))
      continue;
    findings.push_back(Error(
        {.id = "framework-for-other-cuda",
         .subject = framework.name(),
         .summary = absl::StrFormat(
             "%s was built for CUDA %s, but %s", framework.package(), built_for.Text(),
             runtimes.empty() ? "no CUDA runtime is installed"
                              : "the CUDA here is " + runtimes.front().Release().Text()),
         .evidence = {Cite("built for CUDA", framework.built_for()),
                      context.toolkit == nullptr ? ""
                                                 : Cite("toolkit", context.toolkit->version())},
         .fix = HowToReplace(context, framework,
                             runtimes.empty() ? DottedVersion() : runtimes.front())}));
  }
  return findings;
}

Findings FrameworkBeyondTheDriver(const CheckContext& context) {
  Findings findings;
  for (const v1::Framework& framework : context.stack.frameworks()) {
    const DottedVersion built_for(framework.built_for().value());
    if (!IsKnownMajor(built_for) || !context.newest_cuda.known() ||
        built_for[0] <= context.newest_cuda[0])
      continue;
    findings.push_back(
        Error({.id = "framework-too-new",
               .subject = framework.name(),
               .summary = absl::StrFormat(
                   "%s was built for CUDA %s, and the driver supports up to CUDA %s",
                   framework.package(), built_for.Text(), context.newest_cuda.Text()),
               .evidence = {Cite("built for CUDA", framework.built_for()),
                            Cite("the driver supports CUDA", context.driver.newest_cuda())},
               .fix = HowToReplace(context, framework, context.newest_cuda)}));
  }
  return findings;
}

Findings FrameworkLacksGpu(const CheckContext& context) {
  Findings findings;
  for (const v1::Framework& framework : context.stack.frameworks()) {
    const std::vector<std::string> code(framework.architectures().begin(),
                                        framework.architectures().end());
    for (const auto& [name, capability] : context.gpus) {
      const GpuSupport support =
          SupportFor(DottedVersion(framework.built_for().value()), capability);
      // The libraries that it comes with have no code for the GPU either, whatever PTX it has.
      const bool by_cuda = support == GpuSupport::kGpuTooNew || support == GpuSupport::kGpuTooOld;
      const bool by_code = !code.empty() && capability.known() && !RunsOn(code, capability);
      if (!by_cuda && !by_code) continue;
      findings.push_back(
          Error({.id = "no-code-for-gpu",
                 .subject = framework.name(),
                 .summary = absl::StrFormat("%s %s has no code for %s (compute capability %s)",
                                            framework.package(), framework.version().value(), name,
                                            capability.Text()),
                 .evidence = {Cite("built for CUDA", framework.built_for()),
                              code.empty() ? "" : "it has code for " + absl::StrJoin(code, ", ")},
                 .fix = HowToReplace(context, framework, CudaThatSuits(capability))}));
    }
  }
  return findings;
}

}  // namespace

std::vector<Check> FrameworkChecks() {
  return {CudaIsNotThere, FrameworkBeyondTheDriver, FrameworkLacksGpu};
}

}  // namespace gpugate
