// Whether each framework's build fits the CUDA, the driver and the GPUs that are there.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/doctor/check.h"
#include "agent/doctor/cuda_choice.h"
#include "agent/doctor/driver_choice.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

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

std::string HowToMatchCuda(const CheckContext& context, const v1::Framework& framework,
                           const std::vector<DottedVersion>& runtimes) {
  const DottedVersion chosen = ChooseCuda(context);
  if (MustBeReplaced(context, framework)) return HowToReplace(context, framework, chosen);
  if (context.toolkit == nullptr && !runtimes.empty() && SuitsNode(context, runtimes.front())) {
    return HowToReplace(context, framework, runtimes.front());
  }
  // A build that fits the chosen release lacks only that release.
  if (Fits(framework, chosen)) return HowToGetChosenCuda(context);
  if (!runtimes.empty()) return HowToReplace(context, framework, chosen);
  const DottedVersion built_for(framework.built_for().value());
  const std::string package = "cuda-toolkit-" + absl::StrReplaceAll(built_for.Text(), {{".", "-"}});
  return context.HowToInstall(package, package);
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
    // A node with no GPU needs no runtime, and PyTorch's may be in a place that is not searched.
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
         .fix = HowToMatchCuda(context, framework, runtimes)}));
  }
  return findings;
}

Findings FrameworkLacksGpu(const CheckContext& context) {
  Findings findings;
  for (const v1::Framework& framework : context.stack.frameworks()) {
    const auto& code = framework.architectures();
    for (const auto& [name, capability] : context.gpus) {
      if (!LacksCodeFor(framework, capability)) continue;
      findings.push_back(
          Error({.id = "no-code-for-gpu",
                 .subject = framework.name(),
                 .summary = absl::StrFormat("%s %s has no code for %s (compute capability %s)",
                                            framework.package(), framework.version().value(), name,
                                            capability.Text()),
                 .evidence = {Cite("built for CUDA", framework.built_for()),
                              code.empty() ? "" : "it has code for " + absl::StrJoin(code, ", ")},
                 .fix = HowToReplace(context, framework, ChooseCuda(context))}));
    }
  }
  return findings;
}

}  // namespace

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
               .fix = MustBeReplaced(context, framework)
                          ? HowToReplace(context, framework, ChooseCuda(context))
                          : HowToRunChosenDriver(context)}));
  }
  return findings;
}

std::vector<Check> FrameworkChecks() {
  return {CudaIsNotThere, FrameworkBeyondTheDriver, FrameworkLacksGpu};
}

}  // namespace gpugate
