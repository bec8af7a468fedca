#include "agent/inventory/library_facts.h"

#include <algorithm>
#include <optional>
#include <set>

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

// Reads the real file's name. Where links have become copies, it reads that of a copy of equal
// size.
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
  return std::ranges::any_of(RecordedLibraries(root, wheel), [&](const RecordedLibrary& library) {
    return library.path == real_path && library.size == root.Size(real_path);
  });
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
  // No wheel describes a copy that another package, such as PyTorch, carries for itself.
  const bool is_bundled = !site_packages.empty() &&
                          Capture(real_path, "-packages/(nvidia|cutensor|cusparselt)/").empty();
  std::erase_if(candidates, [&](const Package& package) {
    if (!RE2::FullMatch(package.name, name)) return true;
    // A dpkg package counts only if it installed this file, or has no list of its files.
    if (package.manager == "dpkg") return !DpkgOwns(root, package, real_path);
    return package.manager == "rpm" || is_bundled;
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

void FindForeignParts(const Root& root, const std::vector<SearchFolder>& library_path,
                      v1::Library& cudnn) {
  const std::string major = Capture(cudnn.path(), R"(\.so\.(\d+)[\d.]*$)");
  const std::string own_folder = Parent(cudnn.real_path());
  const DottedVersion own_version(cudnn.version().value());
  std::vector<SearchFolder> folders = library_path;
  folders.push_back({.path = own_folder});
  std::set<std::string> found;
  for (const SearchFolder& folder : folders) {
    for (const std::string& path : root.Glob(folder.path, "libcudnn_*.so." + major)) {
      if (!found.insert(BaseName(path)).second) continue;
      v1::Library part;
      part.set_component("cudnn");
      part.set_path(path);
      part.set_real_path(root.Resolve(path).value_or(""));
      part.set_found_by(folder.found_by);
      const std::string version = Capture(part.real_path(), R"(\.so\.(\d+\.\d+\.[\d.]+)$)");
      if (!version.empty()) *part.mutable_version() = MakeFact(version, path, "file name");
      const bool comparable = !version.empty() && own_version.known();
      if (comparable ? own_version.Contradicts(DottedVersion(version))
                     : Parent(part.real_path()) != own_folder) {
        *cudnn.add_foreign_parts() = std::move(part);
      }
    }
  }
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
