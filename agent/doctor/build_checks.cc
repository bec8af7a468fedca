// Whether CUDA extensions will build. These checks apply only where a compiler is set up.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/doctor/cuda_choice.h"
#include "agent/inventory/root.h"

namespace gpugate {
namespace {

// Some environments hold an nvcc wheel only for its ptxas, so a wheel counts only if it is chosen.
bool CompilerIsSetUp(const CheckContext& context) {
  if (context.toolkit == nullptr) return false;
  if (context.toolkit->origin() != "pip") return !context.toolkit->nvcc().empty();
  return std::ranges::any_of(
      context.inventory.toolkit_pointers(), [&](const v1::ToolkitPointer& pointer) {
        return pointer.toolkit() == context.toolkit->path() && pointer.name() != "LD_LIBRARY_PATH";
      });
}

std::string HowToGetFullToolkit(const CheckContext& context) {
  if (context.toolkit->origin() == "conda") {
    return absl::StrCat("conda install --prefix ", Quoted(context.toolkit->path()),
                        " cuda-nvcc cuda-cudart-dev cuda-cudart-static");
  }
  const DottedVersion cuda = ChooseCuda(context);
  const std::string package = absl::StrCat("cuda-toolkit-", cuda[0], "-", cuda[1]);
  return context.HowToInstall(package, package);
}

Findings GccTooNew(const CheckContext& context) {
  if (!CompilerIsSetUp(context)) return {};
  const DottedVersion gcc(context.stack.gcc().value());
  const DottedVersion newest(context.toolkit->newest_gcc().value());
  if (!newest.known() || gcc[0] <= newest[0]) return {};
  return {Warning({.id = "gcc-too-new",
                   .summary = absl::StrFormat(
                       "gcc is %d, and the newest that this nvcc accepts is %d", gcc[0], newest[0]),
                   .evidence = {Cite("gcc", context.stack.gcc()),
                                Cite("nvcc accepts up to gcc", context.toolkit->newest_gcc())},
                   .fix = absl::StrCat(context.HowToInstall(absl::StrCat("g++-", newest[0]),
                                                            absl::StrCat("gcc", newest[0], "-c++")),
                                       " && export NVCC_CCBIN=g++-", newest[0], " CUDAHOSTCXX=g++-",
                                       newest[0])})};
}

Findings IncompleteToolkit(const CheckContext& context) {
  if (!CompilerIsSetUp(context)) return {};
  const v1::Toolkit& toolkit = *context.toolkit;
  Findings findings;
  const auto lacks = [&](const std::string& id, const std::string& file, std::string_view what) {
    findings.push_back(
        Warning({.id = id,
                 .subject = file,
                 .summary = absl::StrCat("extensions will not build: ", what),
                 .evidence = {absl::StrCat("no usable ", file, " where a build with ",
                                           toolkit.path(), " looks")},
                 .fix = HowToGetFullToolkit(context)}));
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

Findings NoNinja(const CheckContext& context) {
  if (!CompilerIsSetUp(context) || !context.stack.ninja().path().empty() ||
      std::ranges::count(context.stack.frameworks(), "PyTorch", &v1::Framework::name) == 0) {
    return {};
  }
  return {Warning({.id = "ninja-missing",
                   .summary = "PyTorch's extensions will not build: there is no ninja",
                   .evidence = {"ninja is not on PATH, and nvcc is " + context.toolkit->nvcc()},
                   .fix = context.Pip() + " install ninja"})};
}

}  // namespace

std::vector<Check> BuildChecks() { return {GccTooNew, IncompleteToolkit, NoNinja}; }

}  // namespace gpugate
