// Whether CUDA extensions will build. Where nobody has set up a compiler, nobody cares.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

// Some environments hold an nvcc wheel only for its ptxas, so a wheel counts only if it is chosen.
bool CompilerIsSetUp(const Patient& patient) {
  if (patient.toolkit == nullptr) return false;
  if (patient.toolkit->origin() != "pip") return !patient.toolkit->nvcc().empty();
  return std::ranges::count(patient.inventory.toolkit_pointers(), patient.toolkit->path(),
                            &v1::ToolkitPointer::toolkit) > 0 &&
         std::ranges::any_of(patient.inventory.toolkit_pointers(),
                             [&](const v1::ToolkitPointer& pointer) {
                               return pointer.toolkit() == patient.toolkit->path() &&
                                      pointer.name() != "LD_LIBRARY_PATH";
                             });
}

std::string HowToGetFullToolkit(const Patient& patient) {
  const DottedVersion cuda(patient.toolkit->version().value());
  if (patient.toolkit->origin() == "conda") {
    return absl::StrCat("conda install --prefix ", Quoted(patient.toolkit->path()),
                        " cuda-nvcc cuda-cudart-dev cuda-cudart-static");
  }
  const std::string package =
      cuda.known() ? absl::StrCat("cuda-toolkit-", cuda[0], "-", cuda[1]) : "cuda-toolkit";
  return patient.HowToInstall(package, package);
}

Findings GccTooNew(const Patient& patient) {
  if (!CompilerIsSetUp(patient)) return {};
  const DottedVersion gcc(patient.stack.gcc().value());
  const DottedVersion newest(patient.toolkit->newest_gcc().value());
  if (!newest.known() || gcc[0] <= newest[0]) return {};
  return {Warning({.id = "gcc-too-new",
                   .summary = absl::StrFormat(
                       "gcc is %d, and the newest that this nvcc accepts is %d", gcc[0], newest[0]),
                   .evidence = {Cite("gcc", patient.stack.gcc()),
                                Cite("nvcc accepts up to gcc", patient.toolkit->newest_gcc())},
                   .fix = absl::StrCat(patient.HowToInstall(absl::StrCat("g++-", newest[0]),
                                                            absl::StrCat("gcc", newest[0], "-c++")),
                                       " && export NVCC_CCBIN=g++-", newest[0], " CUDAHOSTCXX=g++-",
                                       newest[0])})};
}

Findings IncompleteToolkit(const Patient& patient) {
  if (!CompilerIsSetUp(patient)) return {};
  const v1::Toolkit& toolkit = *patient.toolkit;
  Findings findings;
  const auto lacks = [&](const std::string& id, const std::string& file, std::string_view what) {
    findings.push_back(
        Warning({.id = id,
                 .subject = file,
                 .summary = absl::StrCat("extensions will not build: ", what),
                 .evidence = {absl::StrCat("no usable ", file, " where a build with ",
                                           toolkit.path(), " looks")},
                 .fix = HowToGetFullToolkit(patient)}));
  };
  if (toolkit.nvcc().empty())
    lacks("nvcc-missing", "nvcc", "pip's CUDA 12 compiler wheel has ptxas but no nvcc");
  for (const std::string& file : toolkit.missing_files()) {
    if (file.ends_with(".h")) {
      lacks("headers-missing", file,
            "the runtime's headers are absent, or scattered over several folders");
    } else if (file.ends_with(".so")) {
      lacks("unversioned-link-missing", file, "the linker needs libcudart.so, without a version");
    } else {
      lacks("static-library-missing", file, file + " is missing or empty");
    }
  }
  return findings;
}

Findings NoNinja(const Patient& patient) {
  if (!CompilerIsSetUp(patient) || !patient.stack.ninja().path().empty() ||
      std::ranges::count(patient.stack.frameworks(), "PyTorch", &v1::Framework::name) == 0) {
    return {};
  }
  return {Warning({.id = "ninja-missing",
                   .summary = "PyTorch's extensions will not build: there is no ninja",
                   .evidence = {"ninja is not on PATH, and nvcc is " + patient.toolkit->nvcc()},
                   .fix = patient.Pip() + " install ninja"})};
}

}  // namespace

std::vector<Check> BuildChecks() { return {GccTooNew, IncompleteToolkit, NoNinja}; }

}  // namespace gpugate
