#include "agent/inventory/frameworks.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "agent/inventory/elf.h"

namespace gpugate {
namespace {

// "101" is 10.1, "92" is 9.2, and "12x" is any 12.
std::string Dotted(const std::string& tag) {
  if (tag.size() < 2) return "";
  const std::string major = tag.substr(0, tag.size() - 1);
  return tag.ends_with('x') ? major : absl::StrCat(major, ".", tag.substr(major.size()));
}

v1::Framework Named(std::string_view name, const Package& wheel) {
  v1::Framework framework;
  framework.set_name(name);
  framework.set_package(wheel.name);
  *framework.mutable_version() = wheel.VersionFact();
  return framework;
}

v1::Framework PyTorch(const Root& root, const Package& wheel) {
  v1::Framework framework = Named("PyTorch", wheel);
  const std::string folder = Join(Parent(wheel.record), "torch");
  const std::string file = Join(folder, "version.py");
  const std::string cuda =
      Capture(root.Read(file), R"((?m)^cuda\b[^=\n]*=\s*['"](\d+\.\d+)[\d.]*['"])");
  const std::string tag = Dotted(Capture(wheel.version, R"(\+cu(\d+))"));
  *framework.mutable_built_for() = cuda.empty() && !tag.empty()
                                       ? MakeFact(tag, wheel.record, "the wheel's version")
                                       : MakeFact(cuda, file, "version.py");
  framework.set_self_contained(!root.Glob(folder, "lib/libcudart*").empty());
  const std::vector<std::string> architectures =
      ElfFile(root.Open(Join(folder, "lib/libtorch_cuda.so"))).GpuArchitectures();
  framework.mutable_architectures()->Assign(architectures.begin(), architectures.end());
  return framework;
}

std::optional<v1::Framework> Recognise(const Root& root, const PythonEnvironment& environment,
                                       const Package& wheel) {
  if (wheel.name == "torch") return PyTorch(root, wheel);
  const std::string family = Capture(
      wheel.name, R"(^(cupy|mxnet|nvidia-dali)(?:-nightly|-weekly)?(?:-cu(?:da)?\d+x?(?:mkl)?)?$)");
  if (family.empty()) return std::nullopt;

  const bool dali = family == "nvidia-dali";
  const std::string_view plain_name = family == "cupy" ? "CuPy" : "MXNet";
  v1::Framework framework = Named(dali ? "DALI" : plain_name, wheel);
  std::string cuda = Dotted(Capture(wheel.name, R"(-cu(?:da)?(\d+x?))"));
  // From CUDA 11, only CuPy's numbered wheels are tied to one release.
  if (family != "cupy" && cuda.size() > 2 && cuda >= "11" && cuda < "9") cuda.resize(2);
  *framework.mutable_built_for() = MakeFact(cuda, wheel.record, "the wheel's name");
  // conda's builds have no CUDA in their names.
  const Package* conda = FindPackage(environment.conda_packages, family);
  if (cuda.empty() && conda != nullptr) {
    *framework.mutable_built_for() = MakeFact(
        Capture(root.Read(conda->record), R"re("(?:cuda-version|cudatoolkit) [>=]*(\d+))re"),
        conda->record, "conda");
  }
  return framework;
}

}  // namespace

std::vector<v1::Framework> FindFrameworks(const Root& root, const PythonEnvironment& environment) {
  std::vector<v1::Framework> frameworks;
  for (const Package& wheel : environment.wheels) {
    if (auto framework = Recognise(root, environment, wheel))
      frameworks.push_back(*std::move(framework));
  }
  return frameworks;
}

}  // namespace gpugate
