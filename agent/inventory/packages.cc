#include "agent/inventory/packages.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/model/patterns.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr size_t kLargestDatabase = size_t{256} << 20U;

Packages ReadDpkg(const Root& root) {
  const std::string file = "/var/lib/dpkg/status";
  const std::string status = root.Read(file, kLargestDatabase);
  const RE2 relevant(R"(\n*Package: ((?:lib|firmware-|linux-modules-)?(?:cu|nccl|nv|ninja)\S*))",
                     RE2::Latin1);
  Packages packages;
  for (const std::string_view stanza : absl::StrSplit(status, "\n\n")) {
    std::string name;
    if (std::string_view rest = stanza;
        !RE2::Consume(&rest, relevant, &name) || !absl::StrContains(stanza, " ok installed")) {
      continue;
    }
    packages.push_back({.name = name,
                        .version = Capture(stanza, R"(\nVersion: (?:\d+:)?(\S+))"),
                        .record = file,
                        .manager = "dpkg"});
  }
  return packages;
}

// Each of rpm's three formats holds the names of its packages' source archives as plain text.
Packages ReadRpm(const Root& root) {
  for (const char* folder : {"/var/lib/rpm", "/usr/lib/sysimage/rpm"}) {
    for (const char* name : {"rpmdb.sqlite", "Packages", "Packages.db"}) {
      const std::string file = Join(folder, name);
      const std::string database = root.Read(file, kLargestDatabase);
      if (database.empty()) continue;
      const RE2 archive(
          R"(((?:cuda-(?:cudart|nvcc)-\d+-\d+|nvidia-fabric-?manager|nvlsm))-(\d+(?:\.\d+)+)-[\w.]+\.src\.rpm)",
          RE2::Latin1);
      Packages packages;
      Package package = {.record = file, .manager = "rpm"};
      for (std::string_view rest = database;
           RE2::FindAndConsume(&rest, archive, &package.name, &package.version);) {
        packages.push_back(package);
      }
      return packages;
    }
  }
  return {};
}

}  // namespace

Packages ReadSystemPackages(const Root& root) {
  const Packages packages = ReadDpkg(root);
  return packages.empty() ? ReadRpm(root) : packages;
}

Packages ReadCondaPackages(const Root& root, const std::string& prefix) {
  const std::string folder = Join(prefix, "conda-meta");
  const RE2 record(R"((.+)-([^-]+)-[^-]+\.json)", RE2::Latin1);
  Packages packages;
  for (const std::string& file : root.List(folder)) {
    Package package = {.record = Join(folder, file), .manager = "conda"};
    if (RE2::FullMatch(file, record, &package.name, &package.version)) packages.push_back(package);
  }
  return packages;
}

Packages ReadWheels(const Root& root, const std::string& site_packages) {
  const RE2 record(R"((.+?)-(\d[^-]*)(?:-py.*)?\.(?:dist|egg)-info)", RE2::Latin1);
  Packages packages;
  for (const std::string& file : root.List(site_packages)) {
    Package package = {.record = Join(site_packages, file), .manager = "pip"};
    if (!RE2::FullMatch(file, record, &package.name, &package.version)) continue;
    package.name = NormalWheelName(package.name);
    packages.push_back(package);
  }
  return packages;
}

std::string NormalWheelName(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}});
}

std::vector<RecordedLibrary> RecordedLibraries(const Root& root, const Package& wheel) {
  const std::string record = root.Read(Join(wheel.record, "RECORD"), size_t{16} << 20U);
  std::vector<RecordedLibrary> libraries;
  // Each line is "PATH,HASH,SIZE".
  for (const std::string_view line : absl::StrSplit(record, '\n')) {
    const std::string_view file = line.substr(0, line.find(','));
    if (!file.ends_with(".so") && !absl::StrContains(file, ".so.")) continue;
    RecordedLibrary library = {.path = Join(Parent(wheel.record), std::string(file))};
    if (!absl::SimpleAtoi(line.substr(line.rfind(',') + 1), &library.size)) library.size = 0;
    libraries.push_back(std::move(library));
  }
  std::ranges::stable_sort(libraries, std::greater(), &RecordedLibrary::size);
  return libraries;
}

const Package* FindPackage(const Packages& packages, const std::string& pattern) {
  const auto found = std::ranges::find_if(
      packages, [&](const Package& package) { return MatchesGlob(pattern, package.name); });
  return found == packages.end() ? nullptr : &*found;
}

bool DpkgOwns(const Root& root, const Package& package, const std::string& path) {
  bool has_list = false;
  for (const char* architecture : {"", ":amd64", ":arm64"}) {
    const std::string list =
        root.Read("/var/lib/dpkg/info/" + package.name + architecture + ".list");
    if (absl::StrContains(list, path + "\n")) return true;
    has_list |= !list.empty();
  }
  return !has_list;
}

}  // namespace gpugate
