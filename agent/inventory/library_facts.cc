#include "agent/inventory/library_facts.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/inventory/elf.h"
#include "agent/inventory/version.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr uint64_t kLargestStub = uint64_t{1} << 20U;
constexpr uint64_t kMostConstants = uint64_t{16} << 20U;

std::string KindOfDriverLibrary(const Root& root, const std::string& real_path) {
  const uint64_t size = root.Size(real_path).value_or(0);
  if (BaseName(Parent(real_path)) == "stubs") return "stub";
  if (size == 0) return "empty";
  // One that was copied elsewhere still holds the name of its source file, or its error message.
  if (size < kLargestStub &&
      !Capture(root.Read(real_path), R"((\x00stub\.c\x00|stub version of))").empty())
    return "stub";
  return absl::StrContains(real_path, "/compat/") || absl::StrContains(real_path, "/cuda-compat/")
             ? "compat"
             : "";
}

// From the real file's name; or, where links became copies, from a twin with a longer one.
v1::Fact VersionFromName(const Root& root, const Component& component, const std::string& real_path,
                         const std::string& folder, const std::vector<std::string>& files) {
  std::vector<std::string> paths = {real_path};
  for (const std::string& file : files) {
    if (root.Size(Join(folder, file)) == root.Size(real_path)) paths.push_back(Join(folder, file));
  }
  for (const std::string& path : paths) {
    const std::string suffix = Capture(BaseName(path), R"(\.so\.([\d.]+)$)");
    const DottedVersion version(suffix);
    // Two parts name an ABI, as in libnvrtc.so.11.2, or WSL's libcuda.so.1.1.
    if (IsDriverComponent(component.name) ? version[0] >= 100 && version.size() >= 2
                                          : version.size() >= 3) {
      return MakeFact(suffix, path, "file name");
    }
  }
  return {};
}

bool WheelOwns(const Root& root, const Package& wheel, const std::string& real_path) {
  const std::string record = root.Read(Join(wheel.record, "RECORD"));
  const std::string relative = real_path.substr(Parent(wheel.record).size() + 1);
  const std::string size =
      Capture(record, absl::StrCat(RE2::QuoteMeta(relative), R"(,[^,\n]*,(\d+))"));
  return size == absl::StrCat(root.Size(real_path).value_or(0));
}

std::optional<Package> FindOwner(const Root& root, const Packages& system_packages,
                                 const Component& component, const std::string& real_path) {
  const std::string site_packages = Capture(real_path, "^(.*/(?:site|dist)-packages)/");
  const std::string prefix = Capture(real_path, "^(.*?)(?:/targets/[^/]+)?/lib/[^/]+$");
  Packages candidates =
      site_packages.empty() ? ReadCondaPackages(root, prefix) : ReadWheels(root, site_packages);
  if (candidates.empty() && real_path.starts_with("/usr/")) candidates = system_packages;

  const RE2 name(absl::StrCat("(?:nvidia-|lib)?(?:", component.package,
                              R"()\d*(?:-cu\d+|-cuda-\d+|-\d+-\d+)?)"));
  std::erase_if(candidates, [&](const Package& package) {
    if (!RE2::FullMatch(package.name, name)) return true;
    // Without its list of files, a package is believed only for the system's own folders.
    if (package.manager == "dpkg") return !DpkgOwns(root, package, real_path);
    // PyTorch once carried copies of its own, which no wheel beside it describes.
    return package.manager == "rpm" || absl::StrContains(real_path, "/torch/lib/");
  });
  if (candidates.size() > 1 && !site_packages.empty()) {
    std::erase_if(candidates,
                  [&](const Package& wheel) { return !WheelOwns(root, wheel, real_path); });
  }
  return candidates.size() == 1 ? std::optional(candidates.front()) : std::nullopt;
}

v1::Fact BuiltForByPackage(const Root& root, const Package& package) {
  const std::string cuda =
      package.manager == "conda"
          ? Capture(root.Read(package.record), R"re("(?:cuda-version|cudatoolkit) [>=]*(\d+))re")
          : Capture(package.name + " " + package.version, R"((?:-cu|-cuda-|\+cuda)(\d+))");
  return cuda.empty() ? v1::Fact() : MakeFact(cuda, package.record, package.manager);
}

// A library that links to the runtime or to cuBLAS names their major version, which is CUDA's.
v1::Fact BuiltForByLinks(const ElfFile& elf, const std::string& path) {
  for (const std::string& needed : elf.Needed()) {
    const std::string major = Capture(needed, R"(^lib(?:cudart|cublas|cublasLt)\.so\.(\d+))");
    if (!major.empty()) return MakeFact(major, path, "links to " + needed);
  }
  return {};
}

void ReadNccl(const ElfFile& elf, v1::Library& library) {
  const std::vector<std::string> architectures = elf.GpuArchitectures();
  library.mutable_architectures()->Assign(architectures.begin(), architectures.end());
  if (library.has_version() && library.has_built_for()) return;
  const std::string banner =
      Capture(elf.Section(".rodata", kMostConstants), R"(NCCL version (\d[\d.]+[\w-]*\+cuda\d+))");
  if (banner.empty()) return;
  *library.mutable_version() =
      MakeFact(DottedVersion(banner).Text(), library.real_path(), "its banner");
  *library.mutable_built_for() =
      MakeFact(Capture(banner, R"(cuda(\d+))"), library.real_path(), "its banner");
}

v1::Fact HeaderBeside(const Root& root, std::string_view component, const std::string& real_path) {
  const std::string folder = Parent(real_path);
  std::vector<std::string> includes = {Join(Parent(folder), "include")};
  if (Parent(folder) == "/usr/lib") includes = {"/usr/include/" + BaseName(folder), "/usr/include"};
  for (const std::string& include : includes) {
    v1::Fact header = HeaderVersion(root, component, include);
    if (!header.path().empty()) return header;
  }
  return {};
}

}  // namespace

v1::Library DescribeLibrary(const Root& root, const Packages& system_packages,
                            const Component& component, const std::string& folder,
                            const std::vector<std::string>& files) {
  v1::Library library;
  library.set_component(component.name);
  library.set_path(Join(folder, files.front()));
  library.set_real_path(root.Resolve(library.path()).value_or(""));
  const std::string& real_path = library.real_path();
  const auto learn = [](v1::Fact fact, bool known, auto field) {
    if (!known && !fact.value().empty()) *field() = std::move(fact);
  };
  const auto learn_version = [&](v1::Fact fact) {
    learn(std::move(fact), library.has_version(), [&] { return library.mutable_version(); });
  };
  const auto learn_cuda = [&](v1::Fact fact) {
    learn(std::move(fact), library.has_built_for(), [&] { return library.mutable_built_for(); });
  };

  learn_version(VersionFromName(root, component, real_path, folder, files));
  if (IsDriverComponent(component.name)) {
    library.set_kind(KindOfDriverLibrary(root, real_path));
    return library;
  }
  const std::optional<Package> owner = FindOwner(root, system_packages, component, real_path);
  const DottedVersion packaged(owner ? owner->version : "");
  // A package that disagrees with the file's name has been overwritten, and says nothing of it.
  if (owner && !packaged.Contradicts(DottedVersion(library.version().value()))) {
    learn_version(MakeFact(packaged.Text(), owner->record, owner->manager));
    learn_cuda(BuiltForByPackage(root, *owner));
  }
  if (component.name == "nccl" || component.name == "cudnn") {
    const ElfFile elf(root.Open(real_path));
    if (component.name == "nccl") ReadNccl(elf, library);
    learn_cuda(BuiltForByLinks(elf, real_path));
    for (const std::string& part : root.Glob(Parent(real_path), "libcudnn_cnn*.so.*")) {
      if (component.name == "cudnn") learn_cuda(BuiltForByLinks(ElfFile(root.Open(part)), part));
    }
    if (v1::Fact header = HeaderBeside(root, component.name, real_path); !header.path().empty()) {
      *library.mutable_header_version() = std::move(header);
    }
  }
  return library;
}

v1::Fact HeaderVersion(const Root& root, std::string_view component, const std::string& include) {
  const bool nccl = component == "nccl";
  // cuDNN's version moved out of cudnn.h in release 8.
  const std::vector<const char*> names =
      nccl ? std::vector{"nccl.h"} : std::vector{"cudnn_version.h", "cudnn.h"};
  const std::string prefix = nccl ? "NCCL_" : "CUDNN_";
  for (const char* name : names) {
    const std::string path = Join(include, name);
    if (!root.Exists(path)) continue;
    const std::string header = root.Read(path);
    std::string version =
        absl::StrCat(Defined(header, prefix + "MAJOR"), ".", Defined(header, prefix + "MINOR"), ".",
                     Defined(header, prefix + (nccl ? "PATCH" : "PATCHLEVEL")));
    if (DottedVersion(version).size() < 3) version.clear();
    if (const int code = DottedVersion(Defined(header, "NCCL_VERSION_CODE"))[0];
        version.empty() && code > 0) {
      const int scale = code < 10'000 ? 1000 : 10'000;  // It grew in 2.9.
      version = absl::StrCat(code / scale, ".", code % scale / 100, ".", code % 100);
    }
    return MakeFact(version, path, "header");
  }
  return {};
}

}  // namespace gpugate
