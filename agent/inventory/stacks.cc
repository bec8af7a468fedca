#include "agent/inventory/stacks.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/inventory/driver_files.h"
#include "agent/inventory/elf.h"
#include "agent/inventory/frameworks.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/library_facts.h"
#include "agent/inventory/python_needs.h"
#include "agent/inventory/toolkits.h"
#include "agent/inventory/version.h"
#include "common/model/components.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

using Paths = std::vector<std::string>;

// Reads the version from file and folder names, since the inventory runs no program.
v1::Fact GccVersion(const Root& root, const std::string& gcc) {
  const std::string real = root.Resolve(gcc).value_or("");
  const std::string suffix = Capture(real, R"(g(?:cc|\+\+)-(\d+(?:\.\d+)*)$)");
  if (!suffix.empty()) return MakeFact(suffix, gcc, "links to " + real);
  const Paths versions = root.Glob(Parent(Parent(real)), "lib*/gcc/*/[0-9]*");
  std::set<std::string> names;
  for (const std::string& folder : versions) names.insert(BaseName(folder));
  // With several installed, nothing says which of them this one is.
  return MakeFact(names.size() == 1 ? *names.begin() : "", gcc, "its lib folder");
}

bool UsesCuda(const v1::InstalledStack& stack) {
  return !stack.library_path().empty() || !stack.frameworks().empty() || !stack.toolkit().empty() ||
         !stack.bundled_libraries().empty() || !stack.missing_libraries().empty();
}

class StackFinder {
 public:
  StackFinder(const Site& site, const Packages& system_packages, v1::Inventory& inventory)
      : site_(site),
        system_packages_(system_packages),
        inventory_(inventory),
        loader_(site),
        scanner_(site.root, system_packages) {}

  void AddDefault() {
    v1::InstalledStack stack;
    stack.set_kind("default");
    if (const v1::Toolkit* active = ActiveToolkit(inventory_)) stack.set_toolkit(active->path());
    Paths elsewhere = site_.Find(
        {"/usr/lib*/libcu*/[0-9]*", "/usr/lib/*-linux-gnu/libcu*/[0-9]*", "~/nccl*/build/lib",
         "~/*/nccl*/build/lib", "/opt/nccl*/build/lib", "/opt/nccl*/lib", "/usr/local/nccl*/lib"});
    for (const char* folder : {"lib", "lib64", "build/lib"})
      elsewhere.push_back(Join(site_.Variable("NCCL_HOME"), folder));
    elsewhere.push_back(Join(stack.toolkit(), "compat"));
    Add(std::string(kDefaultStack), std::move(stack), elsewhere);
  }

  v1::InstalledStack Describe(const v1::Toolkit& toolkit) const {
    v1::InstalledStack stack;
    stack.set_kind("toolkit");
    stack.set_path(toolkit.path());
    stack.set_toolkit(toolkit.path());
    AddFolders({toolkit.library_folders().begin(), toolkit.library_folders().end()}, stack);
    return stack;
  }

  v1::InstalledStack Describe(const PythonEnvironment& environment) const {
    v1::InstalledStack stack;
    const bool conda = !environment.conda_packages.empty();
    stack.set_kind(conda ? "conda" : "pip");
    stack.set_path(environment.prefix);
    stack.set_python(environment.python);
    stack.set_active_python(environment.active);
    // Python loads a wheel's libraries before conda's.
    AddFolders(WheelLibraryFolders(site_.root, environment), stack);
    if (conda) AddFolders({Join(environment.prefix, "lib")}, stack);
    for (const std::string& folder : environment.site_packages) {
      const std::string wheels = Join(folder, "nvidia");
      if (stack.toolkit().empty() && FindToolkit(inventory_, wheels) != nullptr)
        stack.set_toolkit(wheels);
    }
    if (const v1::Toolkit* own = FindToolkit(inventory_, environment.prefix);
        conda && own != nullptr) {
      stack.set_toolkit(own->path());
      AddFolders({own->library_folders().begin(), own->library_folders().end()}, stack);
    }
    for (v1::Framework& framework : FindFrameworks(site_.root, environment)) {
      *stack.add_frameworks() = std::move(framework);
    }
    for (v1::WheelConflict& conflict : FindWheelConflicts(site_.root, environment)) {
      *stack.add_wheel_conflicts() = std::move(conflict);
    }
    // Reading every package is slow, so an idle environment with no sign of CUDA is passed over.
    if (environment.active || UsesCuda(stack)) ReadPackageNeeds(environment, stack);
    return stack;
  }

  v1::InstalledStack Describe(const StackConfig& config,
                              const std::vector<PythonEnvironment>& environments) const {
    const std::string root = site_.root.Resolve(config.root).value_or("");
    const auto environment = std::ranges::find(environments, root, &PythonEnvironment::prefix);
    v1::InstalledStack stack;
    if (environment != environments.end()) {
      stack = Describe(*environment);
    } else if (const v1::Toolkit* toolkit = FindToolkit(inventory_, root)) {
      stack = Describe(*toolkit);
    } else {
      for (const char* folder : {"", "lib64", "lib", "build/lib"})
        AddFolders({Join(root, folder)}, stack);
    }
    for (const char* folder : {"cuda-compat", "compat"}) {
      if (stack.library_path().empty()) AddFolders({Join(root, folder)}, stack);
    }
    Paths folders = config.library_path;
    folders.insert(folders.end(), stack.library_path().begin(), stack.library_path().end());
    stack.mutable_library_path()->Assign(folders.begin(), folders.end());
    stack.mutable_settings()->insert(config.settings.begin(), config.settings.end());
    stack.set_kind("configured");
    stack.set_path(root);
    stack.set_active_python(false);
    return stack;
  }

  // Only a libcuda that is newer than the kernel module can run over it.
  void AddDrivers(const std::vector<PythonEnvironment>& environments) {
    Paths folders = site_.Find({"/usr/local/cuda*/compat", "/usr/local/cuda*/compat/lib*",
                                "/opt/NVIDIA-Linux-*", "~/NVIDIA-Linux-*", "~/*/NVIDIA-Linux-*"});
    for (const v1::Toolkit& toolkit : inventory_.toolkits())
      folders.push_back(Join(toolkit.path(), "compat"));
    for (const PythonEnvironment& environment : environments)
      folders.push_back(Join(environment.prefix, "cuda-compat"));
    const DottedVersion module(inventory_.driver().kernel_module().value());
    std::set<std::string> versions;
    for (const std::string& folder : folders) {
      for (const v1::Library& library : scanner_.In(folder)) {
        const std::string& version = library.version().value();
        if (library.component() != "libcuda" || !module.known() ||
            !DottedVersion(version).Contradicts(module) || DottedVersion(version) < module ||
            !versions.insert(version).second) {
          continue;
        }
        v1::InstalledStack stack;
        stack.set_kind("driver");
        stack.set_path(site_.root.Resolve(folder).value_or(folder));
        stack.add_library_path(stack.path());
        Add("driver-" + version, std::move(stack));
      }
    }
  }

  void Add(const std::string& name, v1::InstalledStack stack, const Paths& elsewhere = {}) {
    stack.set_name(name);
    for (int number = 2; FindStack(inventory_, stack.name()).ok(); ++number) {
      stack.set_name(absl::StrCat(name, "-", number));
    }
    const v1::Toolkit* toolkit = FindToolkit(inventory_, stack.toolkit());
    if (toolkit == nullptr) toolkit = ActiveToolkit(inventory_);
    ListLibraries(toolkit, elsewhere, stack);
    FindBuildTools(toolkit, stack);
    *inventory_.add_stacks() = std::move(stack);
  }

 private:
  // Adds only the folders that hold one of NVIDIA's libraries.
  void AddFolders(const Paths& folders, v1::InstalledStack& stack) const {
    for (const std::string& folder : folders) {
      const bool useful = !site_.root.Glob(folder, "libcu*.so*").empty() ||
                          !site_.root.Glob(folder, "libn[cv]*.so*").empty();
      const bool is_wheel = folder.find("-packages/") != std::string::npos;
      if (useful && (is_wheel || !scanner_.In(folder).empty()) &&
          std::ranges::count(stack.library_path(), folder) == 0) {
        stack.add_library_path(folder);
      }
    }
  }

  void ReadPackageNeeds(const PythonEnvironment& environment, v1::InstalledStack& stack) const {
    Paths folders = BundledLibraryFolders(site_.root, environment);
    for (const std::string& folder : folders) {
      for (v1::Library library : scanner_.In(folder)) {
        if (IsDriverComponent(library.component())) continue;
        library.set_bundled_in(Capture(folder, R"(([^/]+?)(?:/lib|[._]libs)?$)"));
        if (library.component() == "cudnn") FindForeignParts(site_.root, LibraryPath({}), library);
        *stack.add_bundled_libraries() = std::move(library);
      }
    }
    for (v1::WheelRequirement& requirement : FindWheelRequirements(site_.root, environment)) {
      *stack.add_wheel_requirements() = std::move(requirement);
    }
    folders.insert(folders.end(), stack.library_path().begin(), stack.library_path().end());
    std::vector<SearchFolder> path = loader_.SearchPath(folders);
    for (const v1::Toolkit& toolkit : inventory_.toolkits()) {
      if (toolkit.origin() == "pip" || toolkit.origin() == "conda") continue;
      for (const std::string& folder : toolkit.library_folders()) path.push_back({.path = folder});
    }
    for (v1::MissingLibrary& library : FindMissingLibraries(site_.root, environment, path)) {
      *stack.add_missing_libraries() = std::move(library);
    }
  }

  // The folders that the loader tries before those that a library names itself.
  std::vector<SearchFolder> LibraryPath(const Paths& stack_folders) const {
    std::vector<SearchFolder> path = loader_.SearchPath(stack_folders);
    std::erase_if(path, [](const SearchFolder& folder) {
      return folder.found_by != "stack" && folder.found_by != "LD_LIBRARY_PATH";
    });
    return path;
  }

  void ListLibraries(const v1::Toolkit* toolkit, Paths elsewhere, v1::InstalledStack& stack) {
    const Paths own_folders(stack.library_path().begin(), stack.library_path().end());
    std::vector<SearchFolder> path = loader_.SearchPath(own_folders);
    if (toolkit != nullptr) {
      std::ranges::copy(toolkit->library_folders(), std::back_inserter(elsewhere));
    }
    for (const std::string& folder : elsewhere) path.push_back({.path = folder});
    std::vector<v1::Library> libraries = scanner_.Scan(path, toolkit);
    RecogniseLinkedCompat(site_.root, inventory_, libraries);
    for (v1::Library& library : libraries) {
      if (library.component() == "cudnn" && library.picked()) {
        // Python, unlike gpugate, does not put its environment's folders first.
        const bool by_python = stack.kind() == "pip" || stack.kind() == "conda";
        FindForeignParts(site_.root, LibraryPath(by_python ? Paths() : own_folders), library);
      }
      // A header that was copied into the toolkit is found before the one beside the library.
      const bool has_header = library.component() == "cudnn" || library.component() == "nccl";
      if (has_header && library.picked() && toolkit != nullptr && stack.python().empty() &&
          toolkit->path() != "/usr") {
        for (const std::string& include : IncludeFolders(site_.root, toolkit->path())) {
          const v1::Fact header = HeaderVersion(site_.root, library.component(), include);
          if (!header.path().empty()) *library.mutable_header_version() = header;
        }
      }
      *stack.add_libraries() = std::move(library);
    }
  }

  void FindBuildTools(const v1::Toolkit* toolkit, v1::InstalledStack& stack) const {
    const std::string home = toolkit == nullptr ? "" : toolkit->path();
    const std::string chosen =
        site_.Variable(site_.Variable("NVCC_CCBIN").empty() ? "CUDAHOSTCXX" : "NVCC_CCBIN");
    Paths compilers = site_.root.Glob(home, "bin/*-conda-linux-gnu-g++");
    compilers.insert(compilers.end(), {chosen, Join(chosen, "gcc"), site_.FindProgram(chosen),
                                       Join(home, "lib/nvidia-cuda-toolkit/bin/gcc"),
                                       Join(home, "bin/gcc"), site_.FindProgram("gcc")});
    const auto exists = [this](const std::string& path) {
      return site_.root.Size(path).has_value();
    };
    if (const auto gcc = std::ranges::find_if(compilers, exists); gcc != compilers.end()) {
      *stack.mutable_gcc() = GccVersion(site_.root, *gcc);
    }
    std::string ninja = Join(stack.path(), "bin/ninja");
    if (!exists(ninja)) ninja = site_.FindProgram("ninja");
    if (!ninja.empty()) *stack.mutable_ninja() = NinjaVersion(ninja);
  }

  v1::Fact NinjaVersion(const std::string& ninja) const {
    const std::string prefix = Parent(Parent(ninja));
    Packages packages = prefix == "/usr" || prefix == "/" ? system_packages_
                                                          : ReadCondaPackages(site_.root, prefix);
    for (const std::string& folder : site_.root.Glob(prefix, "lib/python3*/*-packages")) {
      std::ranges::move(ReadWheels(site_.root, folder), std::back_inserter(packages));
    }
    const Package* package = FindPackage(packages, "ninja*");
    if (package == nullptr) return MakeFact("", ninja, "");
    return MakeFact(DottedVersion(package->version).Text(), ninja, package->manager);
  }

  const Site& site_;
  const Packages& system_packages_;
  v1::Inventory& inventory_;
  const Loader loader_;
  mutable LibraryScanner scanner_;
};

}  // namespace

void FindStacks(const Site& site, const Packages& system_packages,
                const std::vector<PythonEnvironment>& environments,
                const std::vector<StackConfig>& configs, v1::Inventory& inventory) {
  StackFinder finder(site, system_packages, inventory);
  finder.AddDefault();
  // Configured stacks come first, so that they keep the names that they were given.
  for (const StackConfig& config : configs)
    finder.Add(config.name, finder.Describe(config, environments));
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (toolkit.origin() == "pip" || toolkit.origin() == "conda") continue;
    finder.Add(StackName("cuda", toolkit.path()), finder.Describe(toolkit));
  }
  for (const PythonEnvironment& environment : environments) {
    v1::InstalledStack stack = finder.Describe(environment);
    if (!UsesCuda(stack)) continue;
    const std::string name = StackName(stack.kind(), environment.prefix);
    finder.Add(name, std::move(stack));
  }
  finder.AddDrivers(environments);
}

std::string StackName(const std::string& kind, const std::string& path) {
  std::string name = BaseName(path);
  if (path == "/usr") name = "system";
  // These names are the same everywhere, so the project's folder names the stack.
  const bool anonymous = name == ".venv" || name == "venv" || name == ".local";
  if (anonymous && Parent(Parent(path)) != "/") name = BaseName(Parent(path));
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '_'; }, '-');
  return name.starts_with(kind) ? name : absl::StrCat(kind, "-", name);
}

absl::StatusOr<const v1::InstalledStack*> FindStack(const v1::Inventory& inventory,
                                                    const std::string& name) {
  Paths names;
  for (const v1::InstalledStack& stack : inventory.stacks()) {
    if (stack.name() == name) return &stack;
    names.push_back(stack.name());
  }
  return absl::NotFoundError(absl::StrCat("there is no stack \"", name,
                                          "\"; the stacks are: ", absl::StrJoin(names, ", ")));
}

OwnLibraries LibrariesOf(const v1::InstalledStack& stack) {
  const Root root;
  OwnLibraries libraries;
  for (const std::string& folder : stack.library_path()) {
    OwnLibraries by_soname;
    for (const std::string& name : root.List(folder)) {
      const std::string path = Join(folder, name);
      if (ComponentOfFile(name).empty() || root.Size(path).value_or(0) == 0) continue;
      const ElfFile file(root.Open(path));
      if (file.is_32_bit()) continue;
      libraries.emplace(name, root.Resolve(path).value_or(path));
      // An unpacked driver has none of the links that its installer makes.
      if (const std::string soname = BaseName(file.SoName()); ComponentOfFile(soname) == "libcuda")
        by_soname.emplace(soname, root.Resolve(path).value_or(path));
    }
    libraries.merge(by_soname);
  }
  return libraries;
}

Environment EnvironmentFor(const v1::InstalledStack& stack, Environment environment) {
  for (const auto& [name, value] : stack.settings()) environment[name] = value;
  if (stack.library_path().empty()) return environment;
  std::string& path = environment["LD_LIBRARY_PATH"];
  path = absl::StrCat(absl::StrJoin(stack.library_path(), ":"), path.empty() ? "" : ":", path);
  return environment;
}

}  // namespace gpugate
