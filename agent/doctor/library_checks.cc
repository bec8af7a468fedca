// Whether the libraries that get loaded are the intended ones, and fit the rest.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/check.h"
#include "agent/doctor/cuda_choice.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

bool IsPython(const CheckContext& context) {
  return context.stack.kind() == "pip" || context.stack.kind() == "conda";
}

// A Python environment is checked for its own libraries, and the default stack for the system's.
std::vector<const v1::Library*> InUse(const CheckContext& context) {
  std::vector<const v1::Library*> libraries;
  for (const v1::Library& library : context.stack.libraries()) {
    // What was copied into the toolkit is used by whatever is built with it.
    const bool in_toolkit = library.found_by().empty() && context.toolkit != nullptr &&
                            IsInside(library.real_path(), context.toolkit->path());
    if (IsPython(context) ? library.picked() && library.found_by() == "stack"
                          : library.picked() || in_toolkit) {
      libraries.push_back(&library);
    }
  }
  return libraries;
}

// The name of the wheel that installed a library, or empty.
std::string WheelOf(const v1::Library& library) {
  if (library.built_for().source() != "pip") return "";
  return absl::StrCat("nvidia-", library.component(), "-cu", library.built_for().value());
}

// Installs cuDNN or NCCL for the chosen CUDA, in the way that this stack gets its parts.
std::string HowToReinstall(const CheckContext& context, const v1::Library& library) {
  const std::string& component = library.component();
  const int cuda = ChooseCuda(context)[0];
  if (context.stack.kind() == "pip") {
    return HowToInstallWheel(context, absl::StrCat("nvidia-", component, "-cu", cuda));
  }
  if (context.stack.kind() == "conda") {
    return absl::StrCat("conda install --force-reinstall --prefix ", Quoted(context.stack.path()),
                        " ", component);
  }
  if (component == "cudnn") {
    const std::string package = absl::StrCat("cudnn9-cuda-", cuda);
    return context.HowToInstall(package, package);
  }
  return context.HowToInstall(
      absl::StrFormat("'libnccl2=*+cuda%d*' 'libnccl-dev=*+cuda%d*'", cuda, cuda),
      absl::StrFormat("'libnccl-*+cuda%d*' 'libnccl-devel-*+cuda%d*'", cuda, cuda));
}

Findings HeaderMismatch(const CheckContext& context) {
  Findings findings;
  for (const v1::Library* library : InUse(context)) {
    const v1::Fact& header = library->header_version();
    DottedVersion version(library->version().value());
    if (!version.known()) {
      // The file's name still gives the major version.
      const std::string name = BaseName(library->path());
      version = DottedVersion(name.substr(name.rfind('.') + 1));
    }
    if (!version.Contradicts(DottedVersion(header.value()))) continue;
    findings.push_back(
        Error({.id = "header-mismatch",
               .subject = library->component(),
               .summary = absl::StrFormat("%s's header is %s but its library is %s",
                                          library->component(), header.value(), version.Text()),
               .evidence = {Cite("header", header), Cite(*library)},
               .fix = HowToReinstall(context, *library)}));
  }
  return findings;
}

Findings BuiltForAnotherCuda(const CheckContext& context) {
  if (context.toolkit == nullptr || (IsPython(context) && context.stack.toolkit().empty()))
    return {};
  const bool isolated = context.toolkit->origin() == "pip" || context.toolkit->origin() == "conda";
  const DottedVersion cuda(context.toolkit->version().value());
  Findings findings;
  for (const v1::Library* library : InUse(context)) {
    const std::string& component = library->component();
    const DottedVersion built_for(library->built_for().value());
    if ((component != "cudnn" && component != "nccl") || !built_for.known() || !cuda.known() ||
        built_for[0] == cuda[0] || (isolated && library->found_by() != "stack")) {
      continue;
    }
    // An environment can hold two CUDA runtimes, and the package that asks for this build decides.
    const v1::WheelRequirement* requirement = LeadingRequirement(context, WheelOf(*library));
    if (requirement != nullptr && requirement->wheel() == WheelOf(*library)) continue;
    findings.push_back(
        Error({.id = "library-for-other-cuda",
               .subject = component,
               .summary = absl::StrFormat("%s was built for CUDA %d, but the toolkit is %s",
                                          component, built_for[0], cuda.Release().Text()),
               .evidence = {Cite(*library), Cite("built for CUDA", library->built_for()),
                            Cite("toolkit", context.toolkit->version())},
               .fix = built_for[0] == ChooseCuda(context)[0] ? HowToGetChosenCuda(context)
                                                             : HowToReinstall(context, *library)}));
  }
  return findings;
}

Findings LibraryLacksGpu(const CheckContext& context) {
  Findings findings;
  for (const v1::Library* library : InUse(context)) {
    const std::vector<std::string> code(library->architectures().begin(),
                                        library->architectures().end());
    for (const auto& [name, capability] : context.gpus) {
      if (code.empty() || !capability.known() || RunsOn(code, capability)) continue;
      const std::string source = Parent(Parent(Parent(library->real_path())));
      const int target = (10 * capability[0]) + capability[1];
      findings.push_back(
          Error({.id = "no-code-for-gpu",
                 .subject = library->component(),
                 .summary =
                     absl::StrFormat("%s has code only for %s, and none for %s (sm_%d)",
                                     library->component(), absl::StrJoin(code, ", "), name, target),
                 .evidence = {Cite(*library)},
                 .fix = Parent(library->real_path()).ends_with("/build/lib")
                            ? absl::StrFormat("make -C %s clean src.build "
                                              "NVCC_GENCODE=-gencode=arch=compute_%d,code=sm_%d",
                                              Quoted(source), target, target)
                            : HowToReinstall(context, *library)}));
    }
  }
  return findings;
}

Findings MixedCudnn(const CheckContext& context) {
  const v1::Library* cudnn = PickedLibrary(context.stack, "cudnn");
  if (cudnn == nullptr || !cudnn->has_version() || absl::StrContains(cudnn->path(), "-packages/")) {
    return {};
  }
  for (const v1::Library& part : cudnn->foreign_parts()) {
    if (!part.has_version()) continue;
    const bool beside = Parent(part.real_path()) == Parent(cudnn->real_path()) ||
                        Parent(part.path()) == Parent(cudnn->path());
    return {
        Error({.id = "cudnn-parts-differ",
               .summary = absl::StrFormat("cuDNN is %s, but it would load %s of version %s",
                                          cudnn->version().value(), BaseName(part.path()),
                                          part.version().value()),
               .evidence = {Cite(*cudnn), Cite(part)},
               .fix = beside ? Fix(HowToReinstall(context, *cudnn)) : context.HowToAvoid(part)})};
  }
  return {};
}

// A build links to the NCCL in NCCL_HOME, but the loader knows nothing of that variable.
Findings NcclHomeIsNotLoaded(const CheckContext& context) {
  if (!context.is_default()) return {};
  const std::string home = Parent(Join(context.Variable("NCCL_HOME"), "file"));
  const auto is_in_home = [&](const v1::Library& library) {
    return library.component() == "nccl" && IsInside(library.path(), home);
  };
  const auto meant = std::ranges::find_if(context.stack.libraries(), is_in_home);
  if (meant == context.stack.libraries().end()) return {};
  const v1::InstalledStack* python = context.ActivePython();
  const v1::Library* wheel = python == nullptr ? nullptr : PickedLibrary(*python, "nccl");
  if (wheel != nullptr && wheel->found_by() != "stack") wheel = nullptr;
  const v1::Library* loaded = PickedLibrary(context.stack, "nccl");
  // Python prefers its wheel to anything but LD_LIBRARY_PATH and LD_PRELOAD.
  if (wheel != nullptr && (loaded == nullptr || !loaded->found_by().starts_with("LD_"))) {
    if (wheel->real_path() == meant->real_path()) return {};
    if (!meant->picked() || !IsInside(meant->path(), "/usr")) loaded = wheel;
  }
  const auto version = [](const v1::Library& library) {
    return DottedVersion(library.version().value());
  };
  if (loaded != nullptr &&
      (is_in_home(*loaded) || (meant->has_version() && version(*loaded) == version(*meant)))) {
    return {};
  }
  const std::string unset = "unset NCCL_HOME";
  Fix fix = Fix::PutOnLibraryPath(Parent(meant->path()), unset);
  if (loaded != nullptr && loaded->found_by() == "LD_PRELOAD") fix = context.HowToAvoid(*loaded);
  // An older NCCL in front of the wheel's would break the framework that needs the wheel.
  if (wheel != nullptr && version(*meant) < version(*wheel)) fix = unset;
  return {Warning(
      {.id = "nccl-home-not-loaded",
       .summary = absl::StrFormat("NCCL_HOME has NCCL %s, but %s", VersionText(*meant),
                                  loaded == nullptr ? "the loader does not find it"
                                                    : "programs load NCCL " + VersionText(*loaded)),
       .evidence = {"NCCL_HOME=" + context.Variable("NCCL_HOME"), Cite(*meant),
                    loaded == nullptr ? "" : Cite(*loaded)},
       .fix = fix})};
}

}  // namespace

std::vector<Check> LibraryChecks() {
  return {HeaderMismatch, BuiltForAnotherCuda, LibraryLacksGpu, MixedCudnn, NcclHomeIsNotLoaded};
}

}  // namespace gpugate
