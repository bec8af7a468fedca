// Whether the libraries that get loaded are the intended ones, and fit the rest.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/check.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

bool IsPython(const CheckContext& context) {
  return context.stack.kind() == "pip" || context.stack.kind() == "conda";
}

// A Python environment answers for its own libraries; the default stack, for the system's.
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

// The command that installs cuDNN or NCCL for a CUDA, in the way that this stack gets its parts.
std::string HowToReinstall(const CheckContext& context, const std::string& component, int cuda) {
  if (context.stack.kind() == "pip") {
    return absl::StrCat(context.Pip(), " install --force-reinstall nvidia-", component, "-cu",
                        cuda);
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

int CudaMajor(const CheckContext& context) {
  const DottedVersion toolkit(context.toolkit == nullptr ? "" : context.toolkit->version().value());
  return std::max(toolkit.known() ? toolkit[0] : context.newest_cuda[0], 0);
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
               .fix = HowToReinstall(context, library->component(), CudaMajor(context))}));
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
    findings.push_back(
        Error({.id = "library-for-other-cuda",
               .subject = component,
               .summary = absl::StrFormat("%s was built for CUDA %d, but the toolkit is %s",
                                          component, built_for[0], cuda.Release().Text()),
               .evidence = {Cite(*library), Cite("built for CUDA", library->built_for()),
                            Cite("toolkit", context.toolkit->version())},
               .fix = HowToReinstall(context, component, cuda[0])}));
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
                            : HowToReinstall(context, library->component(),
                                             CudaThatSuits(capability)[0])}));
    }
  }
  return findings;
}

// gpugate puts a stack's folders first. Python does not: for it, LD_LIBRARY_PATH outranks a wheel.
Findings ShadowedWheel(const CheckContext& context) {
  Findings findings;
  for (const v1::Library& wheel : context.stack.libraries()) {
    if (context.stack.kind() == "configured" ||
        wheel.real_path().find("-packages/") == std::string::npos)
      continue;
    for (const v1::Library& other : context.stack.libraries()) {
      const bool wins =
          (other.shadowed_by() == wheel.path() && other.found_by() == "LD_LIBRARY_PATH") ||
          (wheel.shadowed_by() == other.path() && other.found_by() == "LD_PRELOAD");
      const DottedVersion theirs(other.version().value());
      const bool same = theirs.known() && wheel.has_version() &&
                        !theirs.Contradicts(DottedVersion(wheel.version().value()));
      if (!wins || wheel.found_by() != "stack") continue;
      if (same) break;
      const auto version = [](const v1::Library& library) {
        return library.has_version() ? library.version().value() : "of unknown version";
      };
      findings.push_back(Warning(
          {.id = "shadowed-wheel",
           .subject = wheel.component(),
           .summary = absl::StrFormat("%s %s on %s shadows the wheel's %s", wheel.component(),
                                      version(other), other.found_by(), version(wheel)),
           .evidence = {"winner: " + other.path(), "loser: " + wheel.path()},
           .fix = context.HowToAvoid(other)}));
    }
  }
  return findings;
}

Findings WheelConflicts(const CheckContext& context) {
  Findings findings;
  for (const v1::WheelConflict& conflict : context.stack.wheel_conflicts()) {
    std::vector<std::string> names;
    std::vector<std::string> losers;
    for (const std::string& wheel : conflict.wheels()) {
      names.push_back(Quoted(wheel.substr(0, wheel.find("=="))));
      if (wheel != conflict.winner()) losers.push_back(wheel);
    }
    const bool known = !conflict.winner().empty();
    findings.push_back(Warning(
        {.id = "wheel-conflict",
         .subject = BaseName(conflict.path()),
         .summary = known ? absl::StrCat(conflict.winner(), " has overwritten ",
                                         absl::StrJoin(losers, " and "))
                          : absl::StrCat(absl::StrJoin(losers, " and "), " own the same file"),
         .evidence = {conflict.path()},
         // Removing either one would take the file from both.
         .fix = absl::StrCat(context.Pip(), " uninstall -y ", absl::StrJoin(names, " "), " && ",
                             context.Pip(), " install ",
                             Quoted(known ? conflict.winner() : losers.back()))}));
  }
  return findings;
}

}  // namespace

std::vector<Check> LibraryChecks() {
  return {HeaderMismatch, BuiltForAnotherCuda, LibraryLacksGpu, ShadowedWheel, WheelConflicts};
}

}  // namespace gpugate
