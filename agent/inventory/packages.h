// What dpkg, rpm, conda and pip have on record. None of them is run.

#ifndef GPUGATE_AGENT_INVENTORY_PACKAGES_H_
#define GPUGATE_AGENT_INVENTORY_PACKAGES_H_

#include <string>
#include <vector>

#include "agent/inventory/facts.h"

namespace gpugate {

struct Package {
  std::string name;  // For a wheel, in lower case with dashes.
  std::string version;
  std::string record;  // The file or folder in which it is recorded.
  std::string manager;

  v1::Fact VersionFact() const { return MakeFact(version, record, manager); }
};

using Packages = std::vector<Package>;

// The installed packages that have to do with CUDA. From rpm, it reads only the toolkits, the
// fabric manager and NVLSM.
Packages ReadSystemPackages(const Root& root);

Packages ReadCondaPackages(const Root& root, const std::string& prefix);
Packages ReadWheels(const Root& root, const std::string& site_packages);

// In lower case with dashes, as pip compares names.
std::string NormalWheelName(std::string_view name);

struct RecordedLibrary {
  std::string path;
  uint64_t size = 0;  // As recorded at installation.
};

// The shared libraries and extension modules that a wheel installed, largest first.
std::vector<RecordedLibrary> RecordedLibraries(const Root& root, const Package& wheel);

// The first whose name matches a shell pattern, or null.
const Package* FindPackage(const Packages& packages, const std::string& pattern);

// Whether a dpkg package installed `path`. True if its list of files is missing.
bool DpkgOwns(const Root& root, const Package& package, const std::string& path);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_PACKAGES_H_
