// Whether the packages of a Python environment get the NVIDIA libraries that they were built for.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/check.h"
#include "agent/doctor/cuda_choice.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/library_facts.h"

namespace gpugate {
namespace {

// The copies that Python would load in place of `own`, in the loader's order. gpugate puts a
// stack's folders first, but for Python LD_LIBRARY_PATH comes before a package's own folders.
std::vector<const v1::Library*> CopiesInFrontOf(const CheckContext& context,
                                                const v1::Library& own) {
  const std::vector<std::string> path = LibraryPathOf(context.inventory.host());
  const auto place = [&](const v1::Library& library) {
    return std::ranges::find(path, Parent(library.path()));
  };
  std::vector<const v1::Library*> copies;
  for (const v1::Library& other : context.stack.libraries()) {
    const bool same_name = BaseName(other.path()) == BaseName(own.path()) ||
                           other.shadowed_by() == own.path() || own.shadowed_by() == other.path();
    const bool in_front = other.found_by() == "LD_PRELOAD" ||
                          (other.found_by() == "LD_LIBRARY_PATH" && place(other) < place(own));
    if (!same_name || !in_front) continue;
    const DottedVersion version(other.version().value());
    const DottedVersion own_version(own.version().value());
    const bool comparable = version.known() && own_version.known();
    // A user who names a newer NCCL in NCCL_HOME and puts it on the path wants it to win.
    const bool wanted = other.component() == "nccl" && version >= own_version &&
                        IsInside(other.path(), Parent(Join(context.Variable("NCCL_HOME"), "file")));
    if (other.real_path() == own.real_path() || wanted ||
        (comparable && !version.Contradicts(own_version))) {
      break;
    }
    copies.push_back(&other);
  }
  for (const v1::Library& part : own.foreign_parts()) {
    if (!part.found_by().empty()) copies.push_back(&part);
  }
  return copies;
}

Findings ShadowedWheel(const CheckContext& context) {
  if (context.stack.kind() == "configured") return {};
  std::vector<const v1::Library*> owned;
  for (const v1::Library& library : context.stack.libraries()) {
    if (library.found_by() == "stack" && absl::StrContains(library.real_path(), "-packages/")) {
      owned.push_back(&library);
    }
  }
  for (const v1::Library& library : context.stack.bundled_libraries()) owned.push_back(&library);

  Findings findings;
  for (const v1::Library* own : owned) {
    const std::string loser = own->bundled_in().empty()
                                  ? "the wheel's " + VersionText(*own)
                                  : "the copy that is bundled in " + own->bundled_in();
    for (const v1::Library* other : CopiesInFrontOf(context, *own)) {
      const std::string file = BaseName(other->path());
      findings.push_back(Warning(
          {.id = "shadowed-wheel",
           .subject = own->component(),
           .summary = absl::StrFormat("%s %s on %s shadows %s",
                                      file.starts_with("libcudnn_") ? file : own->component(),
                                      VersionText(*other), other->found_by(), loser),
           .evidence = {"winner: " + other->path(), "loser: " + own->path()},
           .fix = context.HowToAvoid(*other)}));
    }
  }
  return findings;
}

Findings WheelConflicts(const CheckContext& context) {
  Findings findings;
  for (const v1::WheelConflict& conflict : context.stack.wheel_conflicts()) {
    std::vector<std::string> losers(conflict.wheels().begin(), conflict.wheels().end());
    std::erase(losers, conflict.winner());
    if (losers.empty()) continue;
    findings.push_back(Warning(
        {.id = "wheel-conflict",
         .subject = BaseName(conflict.path()),
         .summary = conflict.winner().empty()
                        ? absl::StrCat(absl::StrJoin(losers, " and "), " own the same file")
                        : absl::StrCat(conflict.winner(), " has overwritten ",
                                       absl::StrJoin(losers, " and ")),
         .evidence = {conflict.path()},
         .fix = HowToInstallWheel(context, losers.front().substr(0, losers.front().find("==")))}));
  }
  return findings;
}

std::string CiteRequirement(const v1::WheelRequirement& requirement) {
  return absl::StrCat(requirement.package(), " requires ", requirement.wheel(),
                      requirement.specifier(), ": ", requirement.package_version().path());
}

// A newer wheel is no fault, since people upgrade NCCL and cuDNN past a pin on purpose.
Findings WheelOlderThanPin(const CheckContext& context) {
  Findings findings;
  for (const v1::WheelRequirement& requirement : context.stack.wheel_requirements()) {
    const DottedVersion installed(requirement.installed_version().value());
    const DottedVersion needed = LowerBound(requirement);
    if (!installed.Contradicts(needed) || installed > needed ||
        LeadingRequirement(context, requirement.wheel()) != &requirement) {
      continue;
    }
    // New functions come with minor versions, so an older patch release still loads.
    const bool lacks_functions = installed.Release() < needed.Release();
    const Diagnosis diagnosis = {
        .id = "wheel-older-than-pin",
        .subject = requirement.wheel(),
        .summary =
            absl::StrFormat("%s is %s, older than the %s that %s %s needs%s", requirement.wheel(),
                            requirement.installed_version().value(), needed.Text(),
                            requirement.package(), requirement.package_version().value(),
                            lacks_functions ? "; expect an undefined symbol on import" : ""),
        .evidence = {CiteRequirement(requirement),
                     Cite("installed:", requirement.installed_version())},
        .fix = HowToInstallWheel(context, requirement.wheel())};
    findings.push_back(lacks_functions ? Error(diagnosis) : Warning(diagnosis));
  }
  return findings;
}

// "cublas" and 12 for libcublas.so.12.
std::pair<std::string, int> ParseLibraryName(const std::string& name) {
  return {absl::AsciiStrToLower(Capture(name, "^lib([A-Za-z]+)")),
          DottedVersion(Capture(name, R"(\.so\.(\d+))"))[0]};
}

// The CUDA major version that a package's missing libraries belong to, or zero.
int CudaOfLibraries(const std::vector<const v1::MissingLibrary*>& missing) {
  int cuda = 0;
  for (const v1::MissingLibrary* library : missing) {
    const auto [stem, major] = ParseLibraryName(library->name());
    // The other libraries number their versions apart from CUDA's.
    if (!Capture(stem, "^(cudart|cublas|nvrtc|nvjitlink|cupti|npp|nvjpeg)").empty()) return major;
    if (stem == "cufft" && major >= 10) cuda = major + 1;
  }
  return cuda;
}

// The names of the deb and of the rpm. Each installs beside the library's other major versions.
std::pair<std::string, std::string> SystemPackageOf(const std::string& name,
                                                    const DottedVersion& cuda) {
  const auto [stem, major] = ParseLibraryName(name);
  std::string package = absl::StrCat("lib", stem, major);
  if (stem == "nccl") return {package, "libnccl"};
  if (stem == "cudnn" && major >= 9) absl::StrAppend(&package, "-cuda-", cuda[0]);
  if (Capture(stem, "^(cudnn|cudss|cusparselt|cutensor|nvcomp|nvinfer|nvonnx|nvshmem)").empty()) {
    package =
        absl::StrCat(stem == "cupti" ? "cuda-cupti-" : "cuda-libraries-", cuda[0], "-", cuda[1]);
  }
  return {package, package};
}

// The requirement of the package itself on the wheel that has a library, if no other outranks it.
const v1::WheelRequirement* RequirementFor(const CheckContext& context,
                                           const v1::MissingLibrary& library) {
  std::string stem = ParseLibraryName(library.name()).first;
  if (stem == "cudart") stem = "runtime";
  if (stem == "cublaslt") stem = "cublas";
  for (const v1::WheelRequirement& requirement : context.stack.wheel_requirements()) {
    const bool by_package =
        requirement.package() == library.package() || requirement.package() == "cuda-toolkit";
    if (by_package && WheelFamily(requirement.wheel()).ends_with(stem) &&
        LeadingRequirement(context, requirement.wheel()) == &requirement) {
      return &requirement;
    }
  }
  return nullptr;
}

std::string HowToSupply(const CheckContext& context,
                        const std::vector<const v1::MissingLibrary*>& missing) {
  const std::map<int, int> last_minor = {{10, 2}, {11, 8}, {12, 9}};
  DottedVersion cuda = ChooseCuda(context);
  if (const int major = CudaOfLibraries(missing); major != 0 && major != cuda[0]) {
    cuda = {major, last_minor.contains(major) ? last_minor.at(major) : 0};
  }
  std::set<std::string> commands;
  std::set<std::string> debs;
  std::set<std::string> rpms;
  for (const v1::MissingLibrary* library : missing) {
    if (const v1::WheelRequirement* requirement = RequirementFor(context, *library)) {
      commands.insert(HowToInstallWheel(context, requirement->wheel()));
      continue;
    }
    const auto [deb, rpm] = SystemPackageOf(library->name(), cuda);
    debs.insert(deb);
    rpms.insert(rpm);
  }
  if (!debs.empty()) {
    commands.insert(context.HowToInstall(absl::StrJoin(debs, " "), absl::StrJoin(rpms, " ")));
  }
  return absl::StrJoin(commands, " && ");
}

// Null if the package is not one of the frameworks.
const v1::Framework* FrameworkNamed(const CheckContext& context, const std::string& package) {
  const auto& frameworks = context.stack.frameworks();
  const auto found = std::ranges::find(frameworks, package, &v1::Framework::package);
  return found == frameworks.end() ? nullptr : &*found;
}

// A framework with one of these findings is to be replaced, or to get its CUDA, by their fixes.
bool HasFrameworkFinding(const CheckContext& context, const v1::Framework* framework) {
  return framework != nullptr && std::ranges::any_of(FrameworkChecks(), [&](Check check) {
           return std::ranges::count(check(context), framework->name(), &Diagnosis::subject) > 0;
         });
}

Diagnosis DescribeMissing(const CheckContext& context, const std::string& package,
                          const std::vector<const v1::MissingLibrary*>& missing) {
  std::vector<std::string> names;
  std::set<std::string> unsearched;
  for (const v1::MissingLibrary* library : missing) {
    names.push_back(library->name());
    unsearched.insert(Parent(library->unsearched_copy()));
  }
  Diagnosis diagnosis = {.id = "library-missing",
                         .subject = package,
                         .summary = absl::StrCat(package, " needs ", absl::StrJoin(names, ", "),
                                                 ", which the loader does not find"),
                         .evidence = {absl::StrCat(missing.front()->needed_by(), ", according to ",
                                                   missing.front()->source())},
                         .fix = HowToSupply(context, missing)};
  if (unsearched.size() == 1 && !unsearched.begin()->empty()) {
    diagnosis.evidence.push_back("there is a copy in " + *unsearched.begin());
    diagnosis.fix = Fix::PutOnLibraryPath(*unsearched.begin(), diagnosis.fix.command);
    // Some packages look in the toolkit by themselves.
    return Warning(diagnosis);
  }
  const DottedVersion cuda = {CudaOfLibraries(missing)};
  if (IsKnownMajor(cuda) && cuda[0] > ChooseCuda(context)[0] && !SuitsNode(context, cuda)) {
    absl::StrAppend(&diagnosis.summary, "; CUDA ", cuda[0],
                    " does not run on this node, so replace the package with its build for CUDA ",
                    ChooseCuda(context)[0]);
    diagnosis.fix = absl::StrCat(context.Pip(), " uninstall -y ", Quoted(package));
  }
  // Other packages often fall back to the CPU, or are installed and never used.
  return FrameworkNamed(context, package) == nullptr ? Warning(diagnosis) : Error(diagnosis);
}

Findings MissingLibraries(const CheckContext& context) {
  if (context.driver.probed() && context.gpus.empty()) return {};
  std::map<std::string, std::vector<const v1::MissingLibrary*>> by_package;
  for (const v1::MissingLibrary& library : context.stack.missing_libraries()) {
    by_package[library.package()].push_back(&library);
  }
  Findings findings;
  for (const auto& [package, missing] : by_package) {
    if (HasFrameworkFinding(context, FrameworkNamed(context, package))) continue;
    findings.push_back(DescribeMissing(context, package, missing));
  }
  // A library that is opened at run time shows in no binary, but its wheel is required.
  for (const v1::WheelRequirement& requirement : context.stack.wheel_requirements()) {
    const std::string family = WheelFamily(requirement.wheel());
    const auto supplies = [&](const v1::Library& library) {
      return library.component() == family && (library.picked() || !library.bundled_in().empty());
    };
    if (requirement.has_installed_version() || by_package.contains(requirement.package()) ||
        std::ranges::count(kComponents, family, &Component::name) == 0 ||
        std::ranges::any_of(context.stack.libraries(), supplies) ||
        std::ranges::any_of(context.stack.bundled_libraries(), supplies)) {
      continue;
    }
    findings.push_back(Warning(
        {.id = "library-missing",
         .subject = requirement.package(),
         .summary = absl::StrFormat("%s needs the wheel %s, and neither that nor another %s is "
                                    "installed",
                                    requirement.package(), requirement.wheel(), family),
         .evidence = {CiteRequirement(requirement)},
         .fix = HowToInstallWheel(context, requirement.wheel())}));
  }
  return findings;
}

}  // namespace

std::vector<Check> WheelChecks() {
  return {ShadowedWheel, WheelConflicts, WheelOlderThanPin, MissingLibraries};
}

}  // namespace gpugate
