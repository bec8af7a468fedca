#include "agent/inventory/python_needs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "agent/inventory/elf.h"
#include "agent/inventory/version.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

// One Requires-Dist line.
struct Dependency {
  const Package* of;
  std::string name;
  std::string extras;  // Those that it asks of the other package, with commas.
  std::string specifier;
  std::string marker;
};

void ReadDependencies(const Root& root, const Package& wheel, std::vector<Dependency>& found) {
  static constexpr LazyRE2 kLine = {
      R"((?i)Requires-Dist:\s*((?:nvidia[-_]|cuda[-_]toolkit|cutensor)[\w.-]*)\s*)"
      R"((?:\[([^\]]*)\])?\s*\(?([^;()]*)\)?\s*(?:;(.*))?)"};
  const std::string metadata = root.Read(Join(wheel.record, "METADATA"), size_t{1} << 18U);
  for (const std::string_view line : absl::StrSplit(metadata, absl::ByAnyChar("\r\n"))) {
    Dependency dependency = {.of = &wheel};
    if (!line.starts_with("Requires-Dist:") ||
        !RE2::FullMatch(line, *kLine, &dependency.name, &dependency.extras, &dependency.specifier,
                        &dependency.marker)) {
      continue;
    }
    dependency.name = NormalWheelName(dependency.name);
    std::erase(dependency.extras, ' ');
    std::erase(dependency.specifier, ' ');
    found.push_back(std::move(dependency));
  }
}

// Markers are not evaluated in full. One that may be about another machine or Python is dropped.
bool HoldsOnLinux(const std::string& marker) {
  const auto says = [&](std::string_view word) {
    return absl::StrContainsIgnoreCase(marker, word);
  };
  if (says("python_") || (says("aarch64") && !says("x86_64"))) return false;
  if (!says("platform_system") && !says("sys_platform")) return true;
  return says("linux") != says("!=");
}

// The driver's libraries are left out, since other checks look after them.
bool IsNvidiaLibrary(const std::string& name) {
  static constexpr LazyRE2 kName = {
      R"(lib(?:cudart|cublas|cudnn|cudss|cufft|cufile|cupti|curand|cusolver|cusparse|cutensor|nccl|)"
      R"(npp|nvcomp|nvinfer|nvJitLink|nvjpeg|nvonnxparser|nvrtc|nvshmem|nvToolsExt)\w*\.so[.\d]*)"};
  return RE2::FullMatch(name, *kName);
}

// A binary that is named after a library, such as CuPy's cutensor module, is loaded only on demand,
// unless it is its package's largest.
bool IsPluginFor(const std::string& binary, const std::string& library) {
  std::string stem = library.substr(3, library.find_first_of("._") - 3);
  if (stem == "nvinfer" || stem == "nvonnxparser") stem = "tensorrt";
  return absl::StrContainsIgnoreCase(BaseName(binary), stem);
}

// For a binary that cannot be read. ONNX Runtime fails silently without its cuDNN, by using the
// CPU, and its documentation says which one each release needs.
std::vector<std::string> DocumentedNeeds(const Package& wheel, const std::string& binary) {
  if (BaseName(binary) != "libonnxruntime_providers_cuda.so") return {};
  const DottedVersion version(wheel.version);
  if (version >= DottedVersion{1, 5} && version < DottedVersion{1, 18, 1}) return {"libcudnn.so.8"};
  if (version >= DottedVersion{1, 19} && version[0] == 1) return {"libcudnn.so.9"};
  return {};
}

class LinkChecker {
 public:
  LinkChecker(const Root& root, const std::vector<SearchFolder>& path) : root_(root), path_(path) {}

  // Packages load each other's libraries by their paths, so a copy in any of them counts.
  void AddSupplier(const std::vector<RecordedLibrary>& binaries) {
    for (const RecordedLibrary& binary : binaries)
      supplied_.emplace(BaseName(binary.path), binary.path);
  }

  // What the largest of the package's binaries that cannot be loaded lacks.
  std::vector<v1::MissingLibrary> Check(const Package& wheel,
                                        const std::vector<RecordedLibrary>& binaries) const {
    // Some packages hold one build for each CUDA, under names that differ only in their digits.
    // Such a family is sound if any of its members loads.
    std::vector<std::pair<std::string, std::vector<v1::MissingLibrary>>> failures;
    std::set<std::string> sound;
    for (const std::string& binary : WorthReading(binaries)) {
      const std::optional<std::vector<v1::MissingLibrary>> missing = Link(wheel, binary);
      if (!missing) continue;
      std::string family = binary;
      std::erase_if(family, absl::ascii_isdigit);
      const bool optional = binary != binaries.front().path &&
                            std::ranges::any_of(*missing, [&](const v1::MissingLibrary& library) {
                              return IsPluginFor(binary, library.name());
                            });
      if (missing->empty()) {
        sound.insert(family);
      } else if (!optional) {
        failures.emplace_back(family, *missing);
      }
    }
    for (const auto& [family, missing] : failures) {
      if (!sound.contains(family)) return missing;
    }
    return {};
  }

 private:
  // An environment has thousands of binaries, and the inventory has two seconds. GPU code is
  // large, or says so in its name.
  static std::vector<std::string> WorthReading(const std::vector<RecordedLibrary>& binaries) {
    constexpr size_t kLargest = 6;
    constexpr size_t kMost = 40;
    static constexpr LazyRE2 kGpuName = {"(?i)cuda|gpu|cudnn|cublas|nccl|tensorrt"};
    std::vector<std::string> paths;
    for (const RecordedLibrary& binary : binaries) {
      if (paths.size() < kLargest ||
          (paths.size() < kMost && RE2::PartialMatch(BaseName(binary.path), *kGpuName))) {
        paths.push_back(binary.path);
      }
    }
    return paths;
  }

  // Nothing if the binary needs none of NVIDIA's libraries.
  std::optional<std::vector<v1::MissingLibrary>> Link(const Package& wheel,
                                                      const std::string& binary) const {
    const ElfFile elf(root_.Open(binary));
    std::vector<std::string> needed = elf.Needed();
    const bool documented = needed.empty() && root_.Exists(binary);
    if (documented) needed = DocumentedNeeds(wheel, binary);
    std::erase_if(needed, [](const std::string& name) { return !IsNvidiaLibrary(name); });
    if (needed.empty()) return std::nullopt;

    std::vector<std::string> own_folders = {Parent(binary)};
    for (const std::string& folder : elf.RunPath()) {
      own_folders.push_back(absl::StrReplaceAll(
          folder, {{"$ORIGIN", Parent(binary)}, {"${ORIGIN}", Parent(binary)}}));
    }
    std::vector<v1::MissingLibrary> missing;
    for (const std::string& name : needed) {
      if (IsSupplied(name, own_folders) || !Find(name, /*searched=*/true).empty()) continue;
      v1::MissingLibrary& library = missing.emplace_back();
      library.set_name(name);
      library.set_package(wheel.name);
      library.set_needed_by(binary);
      library.set_source(documented ? "the package's documentation" : "its dynamic section");
      library.set_unsearched_copy(Find(name, /*searched=*/false));
    }
    return missing;
  }

  bool IsSupplied(const std::string& name, const std::vector<std::string>& own_folders) const {
    const auto [first, last] = supplied_.equal_range(name);
    return std::any_of(first, last, [&](const auto& copy) { return root_.Exists(copy.second); }) ||
           std::ranges::any_of(own_folders, [&](const std::string& folder) {
             return root_.Exists(Join(folder, name));
           });
  }

  std::string Find(const std::string& name, bool searched) const {
    for (const SearchFolder& folder : path_) {
      if (folder.found_by.empty() != searched &&
          (folder.only_file.empty() || folder.only_file == name) &&
          root_.Exists(Join(folder.path, name))) {
        return Join(folder.path, name);
      }
    }
    return "";
  }

  const Root& root_;
  const std::vector<SearchFolder>& path_;
  std::multimap<std::string, std::string> supplied_;  // A file's name, and its path.
};

}  // namespace

std::vector<v1::WheelRequirement> FindWheelRequirements(const Root& root,
                                                        const PythonEnvironment& environment) {
  std::vector<Dependency> dependencies;
  for (const Package& wheel : environment.wheels) ReadDependencies(root, wheel, dependencies);
  std::erase_if(dependencies, [](const Dependency& each) { return !HoldsOnLinux(each.marker); });

  // PyTorch pins most libraries through the extras of the package cuda-toolkit.
  std::set<std::pair<std::string, std::string>> asked;  // A package, and an extra of it.
  for (const Dependency& dependency : dependencies) {
    if (absl::StrContains(dependency.marker, "extra")) continue;
    for (const std::string_view extra : absl::StrSplit(dependency.extras, ',')) {
      asked.emplace(dependency.name, extra);
    }
  }
  const RE2 extra_marker(R"re(extra\s*==\s*['"]([^'"]+))re");
  std::vector<v1::WheelRequirement> requirements;
  for (const Dependency& dependency : dependencies) {
    std::string extra;
    if (RE2::PartialMatch(dependency.marker, extra_marker, &extra) &&
        !asked.contains({dependency.of->name, extra})) {
      continue;
    }
    v1::WheelRequirement& requirement = requirements.emplace_back();
    requirement.set_package(dependency.of->name);
    *requirement.mutable_package_version() = dependency.of->VersionFact();
    requirement.set_wheel(dependency.name);
    requirement.set_specifier(dependency.specifier);
    // An interrupted upgrade leaves the old record beside the new one.
    for (const Package& wheel : environment.wheels) {
      if (wheel.name == dependency.name &&
          DottedVersion(wheel.version) > DottedVersion(requirement.installed_version().value())) {
        *requirement.mutable_installed_version() = wheel.VersionFact();
      }
    }
  }
  return requirements;
}

std::vector<v1::MissingLibrary> FindMissingLibraries(const Root& root,
                                                     const PythonEnvironment& environment,
                                                     const std::vector<SearchFolder>& path) {
  LinkChecker checker(root, path);
  std::vector<std::vector<RecordedLibrary>> binaries;
  binaries.reserve(environment.wheels.size());
  for (const Package& wheel : environment.wheels) {
    checker.AddSupplier(binaries.emplace_back(RecordedLibraries(root, wheel)));
  }
  std::vector<v1::MissingLibrary> missing;
  for (size_t i = 0; i < binaries.size(); ++i) {
    std::ranges::move(checker.Check(environment.wheels[i], binaries[i]),
                      std::back_inserter(missing));
  }
  return missing;
}

}  // namespace gpugate
