#include "agent/inventory/python.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/str_split.h"

namespace gpugate {
namespace {

using Paths = std::vector<std::string>;

void Append(Paths& paths, Paths more) { std::ranges::move(more, std::back_inserter(paths)); }

std::string ActivePrefix(const Site& site) {
  for (const char* name : {"python3", "python"}) {
    const std::string prefix = Parent(Parent(site.FindProgram(name)));
    if (site.root.Exists(Join(prefix, "pyvenv.cfg")) ||
        site.root.Exists(Join(prefix, "conda-meta"))) {
      return prefix;
    }
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (site.root.IsFolder(site.Variable(variable))) return site.Variable(variable);
  }
  // A Python that was built or unpacked somewhere, or else the distribution's.
  const std::string prefix = Parent(Parent(site.FindProgram("python3")));
  const bool has_packages = !site.root.Glob(prefix, "lib/python3*/site-packages").empty();
  return has_packages && prefix != "/" && prefix != "/usr/local" ? prefix : "/usr";
}

Paths CandidatePrefixes(const Site& site) {
  Paths prefixes = {site.Variable("VIRTUAL_ENV"), site.Variable("CONDA_PREFIX"), "/usr"};
  Paths condas = site.Find({"/opt/*conda*", "/opt/*forge*", "/opt/*mamba*", "~/*conda*",
                            "~/*forge*", "~/*mamba*", "~/.conda", "~/.local/share/mamba"});
  condas.push_back(site.Variable("MAMBA_ROOT_PREFIX"));
  for (const std::string& conda : condas) {
    prefixes.push_back(conda);
    Append(prefixes, site.root.Glob(conda, "envs/*"));
  }
  for (const std::string& list : site.Find({"~/.conda/environments.txt"})) {
    Append(prefixes, absl::StrSplit(site.root.Read(list), absl::ByAnyChar("\r\n")));
  }
  for (const std::string& marker :
       site.Find({"/*/pyvenv.cfg", "/opt/*/pyvenv.cfg", "/opt/*/.venv/pyvenv.cfg",
                  "/opt/*/venv/pyvenv.cfg", "/app/.venv/pyvenv.cfg", "~/*/pyvenv.cfg",
                  "~/.venv/pyvenv.cfg", "~/*/.venv/pyvenv.cfg", "~/*/venv/pyvenv.cfg",
                  "~/venvs/*/pyvenv.cfg", "~/.virtualenvs/*/pyvenv.cfg"})) {
    prefixes.push_back(Parent(marker));
  }
  return prefixes;
}

Paths SitePackagesOf(const Site& site, const std::string& prefix, bool active) {
  Paths folders = active ? site.Folders("PYTHONPATH") : Paths();
  if (prefix == "/usr") {
    Append(folders,
           site.Find({"~/.local/lib/python3*/site-packages", "/usr/local/lib*/python3*/*-packages",
                      "/usr/lib*/python3*/*-packages"}));
  } else {
    Append(folders, site.root.Glob(prefix, "lib*/python3*/site-packages"));
  }
  // lib64 and python3.1 are often links.
  Paths distinct;
  for (const std::string& folder : folders) {
    const std::string real = site.root.Resolve(folder).value_or("");
    if (!real.empty() && std::ranges::count(distinct, real) == 0) distinct.push_back(real);
  }
  return distinct;
}

PythonEnvironment Describe(const Site& site, const std::string& prefix, bool active) {
  PythonEnvironment environment = {.prefix = prefix,
                                   .site_packages = SitePackagesOf(site, prefix, active),
                                   .conda_packages = ReadCondaPackages(site.root, prefix),
                                   .active = active};
  for (const char* name : {"bin/python", "bin/python3", "local/bin/python3"}) {
    if (site.root.Exists(Join(prefix, name))) environment.python = Join(prefix, name);
  }
  for (const std::string& folder : environment.site_packages) {
    std::ranges::move(ReadWheels(site.root, folder), std::back_inserter(environment.wheels));
  }
  return environment;
}

}  // namespace

std::vector<PythonEnvironment> FindPythonEnvironments(const Site& site,
                                                      const Paths& more_prefixes) {
  Paths prefixes = {ActivePrefix(site)};
  Append(prefixes, CandidatePrefixes(site));
  Append(prefixes, more_prefixes);
  const std::optional<std::string> active = site.root.Resolve(prefixes.front());
  std::set<std::string> distinct;
  for (const std::string& prefix : prefixes) {
    if (const auto real = site.root.Resolve(prefix)) distinct.insert(*real);
  }
  std::vector<PythonEnvironment> environments;
  for (const std::string& prefix : distinct) {
    PythonEnvironment environment = Describe(site, prefix, prefix == active);
    if (!environment.site_packages.empty() || !environment.conda_packages.empty()) {
      environments.push_back(std::move(environment));
    }
  }
  return environments;
}

Paths WheelLibraryFolders(const Root& root, const PythonEnvironment& environment) {
  Paths folders;
  for (const std::string& site_packages : environment.site_packages) {
    // CUDA 13 gathers most libraries in cu13/lib, which must come before CUDA 12's leftovers.
    for (const char* pattern :
         {"nvidia/cu[0-9][0-9]/lib", "nvidia/*/lib", "cutensor/lib", "cusparselt/lib"}) {
      for (const std::string& folder : root.Glob(site_packages, pattern)) {
        if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
      }
    }
  }
  return folders;
}

Paths BundledLibraryFolders(const Root& root, const PythonEnvironment& environment) {
  const Paths wheel_folders = WheelLibraryFolders(root, environment);
  Paths folders;
  for (const std::string& site_packages : environment.site_packages) {
    for (const std::string& name : root.List(site_packages)) {
      if (name.ends_with("-info") || name.ends_with(".py")) continue;
      const std::string package = Join(site_packages, name);
      const std::string folder = name.ends_with("libs") ? package : Join(package, "lib");
      if (std::ranges::count(wheel_folders, folder) == 0 && root.IsFolder(folder)) {
        folders.push_back(folder);
      }
    }
  }
  return folders;
}

std::vector<v1::WheelConflict> FindWheelConflicts(const Root& root,
                                                  const PythonEnvironment& environment) {
  std::map<std::string, std::map<std::string, uint64_t>> claims;  // Path, wheel, size.
  for (const Package& wheel : environment.wheels) {
    if (Capture(wheel.name, "^(nvidia-|cupy|cutensor|mxnet)").empty()) continue;
    // Only libraries count, because namespace packages share their __init__.py on purpose.
    for (const RecordedLibrary& library : RecordedLibraries(root, wheel)) {
      claims[library.path][wheel.name + "==" + wheel.version] = library.size;
    }
  }

  std::vector<v1::WheelConflict> conflicts;
  std::set<Paths> reported;  // One file stands for all that the same wheels share.
  for (const auto& [path, sizes] : claims) {
    if (sizes.size() < 2) continue;
    Paths wheels;
    Paths fitting;
    for (const auto& [wheel, size] : sizes) {
      wheels.push_back(wheel);
      if (size == root.Size(path)) fitting.push_back(wheel);
    }
    if (!reported.insert(wheels).second) continue;
    v1::WheelConflict& conflict = conflicts.emplace_back();
    conflict.set_path(path);
    conflict.mutable_wheels()->Assign(wheels.begin(), wheels.end());
    if (fitting.size() == 1) conflict.set_winner(fitting.front());
  }
  return conflicts;
}

}  // namespace gpugate
