#include "agent/inventory/toolkits.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/inventory/loader.h"
#include "agent/inventory/version.h"

namespace gpugate {
namespace {

using Paths = std::vector<std::string>;

std::string FindIn(const Root& root, const Paths& folders, const std::string& pattern) {
  for (const std::string& folder : folders) {
    if (const Paths found = root.Glob(folder, pattern); !found.empty()) return found.back();
  }
  return "";
}

Paths LibraryFolders(const Root& root, const std::string& toolkit) {
  Paths folders = root.Glob(toolkit, "targets/*/lib");
  std::ranges::copy(SystemLibraryFolders(root, toolkit), std::back_inserter(folders));
  std::set<std::string> seen;
  std::erase_if(folders, [&](const std::string& folder) {
    return !seen.insert(root.Resolve(folder).value_or("")).second;
  });
  return folders;
}

// The toolkit that a folder is, or is the bin, lib or targets folder of. Empty if there is none.
std::string ToolkitAt(const Root& root, const std::string& folder) {
  std::string path = root.Resolve(folder).value_or("");
  if (const std::string top = Capture(path, "^(.+)/targets/[^/]+$"); !top.empty()) path = top;
  // Debian spreads its toolkit over /usr, and these two folders hold little but links.
  if (path == "/usr/lib/cuda" || path == "/usr/lib/nvidia-cuda-toolkit") path = "/usr";
  if (const std::string wheels = Capture(path, "^(.+-packages/nvidia)(?:/.*)?$"); !wheels.empty()) {
    return wheels;
  }
  if (path.size() <= 1) return "";
  // A link or a wrapper script named nvcc stands for a toolkit somewhere else.
  const std::string nvcc = Join(path, "bin/nvcc");
  const bool has_nvcc =
      root.Read(nvcc, 2) != "#!" && Parent(Parent(root.Resolve(nvcc).value_or(""))) == path;
  const bool has_version =
      absl::StrContainsIgnoreCase(path, "cuda") &&
      (root.Exists(Join(path, "version.json")) || root.Exists(Join(path, "version.txt")));
  const bool is_toolkit = has_nvcc || has_version ||
                          !FindIn(root, IncludeFolders(root, path), "cuda.h").empty() ||
                          !FindIn(root, LibraryFolders(root, path), "libcudart.so*").empty();
  return is_toolkit ? path : "";
}

// Takes the version from the most exact source that is present and undamaged. nvcc is never run.
v1::Fact ReadVersion(const Root& root, const v1::Toolkit& toolkit) {
  const std::string& path = toolkit.path();
  const Paths libraries(toolkit.library_folders().begin(), toolkit.library_folders().end());
  const std::string json = Join(path, "version.json");
  const std::string text = Join(path == "/usr" ? "/usr/lib/cuda" : path, "version.txt");
  const std::string header = FindIn(root, IncludeFolders(root, path), "cuda.h");
  const std::string runtime = FindIn(root, libraries, "libcudart.so.*.*");
  const int code = DottedVersion(Defined(root.Read(header, size_t{4} << 20U), "CUDA_VERSION"))[0];
  const Packages conda = ReadCondaPackages(root, path);
  const Package* record = FindPackage(conda, "cudatoolkit");
  if (record == nullptr) record = FindPackage(conda, "cuda-version");

  for (v1::Fact fact : {
           MakeFact(Capture(root.Read(json),
                            R"re("cuda"\s*:\s*\{[^}]*"version"\s*:\s*"(\d+\.[\d.]+)")re"),
                    json, "version.json"),
           MakeFact(Capture(root.Read(text), R"(CUDA Version (\d+\.\d+\.\d+))"), text,
                    "version.txt"),
           record == nullptr ? v1::Fact() : record->VersionFact(),
           MakeFact(code < 1000 ? "" : absl::StrCat(code / 1000, ".", code % 1000 / 10), header,
                    "header"),
           // CUDA 11 calls its runtime 11.0 throughout, so only a full name tells.
           MakeFact(Capture(runtime, R"(\.so\.(\d+\.\d+)\.\d+$)"), runtime, "file name"),
       }) {
    if (DottedVersion(fact.value()).size() >= 2) return fact;
  }
  const std::string nvcc = root.Read(toolkit.nvcc(), size_t{64} << 20U);
  return MakeFact(Capture(nvcc, R"(Cuda compilation tools, release (\d+\.\d+),)"), toolkit.nvcc(),
                  "nvcc's banner");
}

std::string Origin(const Site& site, const Packages& system_packages, const v1::Toolkit& toolkit,
                   bool in_container) {
  const std::string& path = toolkit.path();
  if (site.root.IsFolder(Join(path, "conda-meta"))) return "conda";
  if (std::ranges::any_of(site.Homes(),
                          [&](const auto& home) { return home != "/" && IsInside(path, home); })) {
    return "home";
  }
  if (!site.root.Glob(path, "bin/*uninstall*cuda*").empty() ||
      site.root.Exists(Join(path, "bin/cuda-uninstaller"))) {
    return "runfile";
  }
  const DottedVersion version(toolkit.version().value());
  const Package* package = FindPackage(
      system_packages,
      path == "/usr" ? "nvidia-cuda-*" : absl::StrCat("cuda-*-", version[0], "-", version[1]));
  if (package != nullptr && path.starts_with("/usr"))
    return package->manager == "dpkg" ? "deb" : "rpm";
  return in_container ? "container" : "folder";
}

// `includes` and `libraries` are where a build that is pointed at the toolkit would look.
void NoteBuildFiles(const Root& root, const Paths& includes, const Paths& libraries,
                    v1::Toolkit& toolkit) {
  const std::string config = FindIn(root, includes, "crt/host_config.h");
  *toolkit.mutable_newest_gcc() =
      MakeFact(Capture(root.Read(config), R"(#\s*if\s+__GNUC__\s*>\s*(\d+)\s)"), config, "header");
  const auto need = [&](const Paths& folders, const char* name) {
    if (root.Size(FindIn(root, folders, name)).value_or(0) == 0) toolkit.add_missing_files(name);
  };
  need(includes, "cuda_runtime.h");
  for (const char* name : {"libcudart.so", "libcudart_static.a", "libcudadevrt.a"})
    need(libraries, name);
}

v1::Toolkit DescribeTree(const Site& site, const Packages& system_packages, const std::string& path,
                         bool in_container) {
  v1::Toolkit toolkit;
  toolkit.set_path(path);
  if (site.root.Size(Join(path, "bin/nvcc"))) toolkit.set_nvcc(Join(path, "bin/nvcc"));
  const Paths libraries = LibraryFolders(site.root, path);
  toolkit.mutable_library_folders()->Assign(libraries.begin(), libraries.end());
  *toolkit.mutable_version() = ReadVersion(site.root, toolkit);
  toolkit.set_origin(Origin(site, system_packages, toolkit, in_container));
  NoteBuildFiles(site.root, IncludeFolders(site.root, path), libraries, toolkit);
  return toolkit;
}

// `path` is the folder "nvidia" of a site-packages.
std::optional<v1::Toolkit> DescribeWheels(const Root& root, const std::string& path) {
  Packages wheels = ReadWheels(root, Parent(path));
  std::ranges::sort(wheels, std::greater(),
                    [](const Package& wheel) { return DottedVersion(wheel.version); });
  const Package* wheel = FindPackage(wheels, "nvidia-cuda-runtime*");
  if (wheel == nullptr) wheel = FindPackage(wheels, "nvidia-cuda-nvcc*");
  if (wheel == nullptr) return std::nullopt;
  v1::Toolkit toolkit;
  toolkit.set_path(path);
  toolkit.set_origin("pip");
  *toolkit.mutable_version() = wheel->VersionFact();
  toolkit.set_nvcc(FindIn(root, {path}, "*/bin/nvcc"));
  const Paths libraries = root.Glob(path, "*/lib");
  toolkit.mutable_library_folders()->Assign(libraries.begin(), libraries.end());
  // A build sees one component's folder: the compiler's.
  const std::string home = Parent(Parent(FindIn(root, {path}, "*/bin/ptxas")));
  const std::string top = toolkit.nvcc().empty() ? home : Parent(Parent(toolkit.nvcc()));
  NoteBuildFiles(root, {Join(top, "include")}, {Join(top, "lib")}, toolkit);
  return toolkit;
}

void FindPointers(const Site& site, v1::Inventory& inventory) {
  const auto point = [&](const char* name, const std::string& value, const std::string& folder) {
    if (value.empty()) return;
    v1::ToolkitPointer& pointer = *inventory.add_toolkit_pointers();
    pointer.set_name(name);
    pointer.set_value(value);
    pointer.set_exists(site.root.Exists(value));
    pointer.set_toolkit(ToolkitAt(site.root, folder));
  };
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"})
    point(name, site.Variable(name), site.Variable(name));
  const std::string nvcc = site.FindProgram("nvcc");
  point("nvcc on PATH", nvcc, Parent(Parent(site.root.Resolve(nvcc).value_or(""))));
  for (const std::string& folder : site.Folders("LD_LIBRARY_PATH")) {
    if (site.root.Glob(folder, "libcudart.so*").empty()) continue;
    point("LD_LIBRARY_PATH", folder, Parent(folder));
    break;
  }
  if (const std::string conda = site.Variable("CONDA_PREFIX");
      !ToolkitAt(site.root, conda).empty()) {
    point("CONDA_PREFIX", conda, conda);
  }
  if (site.root.Exists("/usr/local/cuda"))
    point("/usr/local/cuda", "/usr/local/cuda", "/usr/local/cuda");
}

void MarkActive(const std::vector<PythonEnvironment>& environments, v1::Inventory& inventory) {
  std::vector<std::pair<std::string, std::string>> claims;  // A toolkit's path, and the reason.
  for (const v1::ToolkitPointer& pointer : inventory.toolkit_pointers()) {
    claims.emplace_back(pointer.toolkit(), pointer.name() == pointer.value()
                                               ? pointer.name() + " leads to it"
                                               : pointer.name() + " is " + pointer.value());
  }
  for (const PythonEnvironment& environment : environments) {
    if (!environment.active) continue;
    claims.emplace_back(environment.prefix, "it is python3's environment");
    for (const std::string& folder : environment.site_packages) {
      claims.emplace_back(Join(folder, "nvidia"), "it is in python3's environment");
    }
  }
  claims.emplace_back("/usr", "it is the system's own");
  for (const auto& [path, reason] : claims) {
    const auto toolkit = std::ranges::find(*inventory.mutable_toolkits(), path, &v1::Toolkit::path);
    if (toolkit == inventory.mutable_toolkits()->end()) continue;
    toolkit->set_active_because(reason);
    return;
  }
}

}  // namespace

void FindToolkits(const Site& site, const Packages& system_packages,
                  const std::vector<PythonEnvironment>& environments, const Paths& more_folders,
                  v1::Inventory& inventory) {
  FindPointers(site, inventory);
  Paths folders =
      site.Find({"/usr", "/usr/local/cuda*", "/opt/cuda*", "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*",
                 "~/cuda*", "~/.local", "~/.local/cuda*", "~/*/cuda*"});
  folders.insert(folders.end(), more_folders.begin(), more_folders.end());
  for (const v1::ToolkitPointer& pointer : inventory.toolkit_pointers()) {
    // A CUDA_HOME that ends in /bin still shows where a toolkit is.
    folders.push_back(pointer.toolkit().empty() ? Parent(pointer.value()) : pointer.toolkit());
  }
  for (const PythonEnvironment& environment : environments) {
    folders.push_back(environment.prefix);
    for (const std::string& folder : environment.site_packages)
      folders.push_back(Join(folder, "nvidia"));
  }

  std::set<std::string> paths;
  for (const std::string& folder : folders) paths.insert(ToolkitAt(site.root, folder));
  paths.erase("");
  for (const std::string& path : paths) {
    if (!path.ends_with("-packages/nvidia")) {
      *inventory.add_toolkits() =
          DescribeTree(site, system_packages, path, inventory.host().has_container());
    } else if (std::optional<v1::Toolkit> wheels = DescribeWheels(site.root, path)) {
      *inventory.add_toolkits() = *std::move(wheels);
    }
  }
  MarkActive(environments, inventory);
}

const v1::Toolkit* FindToolkit(const v1::Inventory& inventory, const std::string& path) {
  const auto found = std::ranges::find(inventory.toolkits(), path, &v1::Toolkit::path);
  return found == inventory.toolkits().end() ? nullptr : &*found;
}

const v1::Toolkit* ActiveToolkit(const v1::Inventory& inventory) {
  const auto found = std::ranges::find_if(inventory.toolkits(), [](const v1::Toolkit& toolkit) {
    return !toolkit.active_because().empty();
  });
  return found == inventory.toolkits().end() ? nullptr : &*found;
}

Paths IncludeFolders(const Root& root, const std::string& toolkit) {
  Paths folders = root.Glob(toolkit, "targets/*/include");
  folders.insert(folders.begin(), Join(toolkit, "include"));
  return folders;
}

}  // namespace gpugate
