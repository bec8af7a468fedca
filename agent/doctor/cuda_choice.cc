#include "agent/doctor/cuda_choice.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/doctor/driver_choice.h"
#include "agent/inventory/cuda_tables.h"
#include "agent/inventory/facts.h"

namespace gpugate {
namespace {

// The newest CUDA that runs once the driver's own faults are fixed. Unknown means no limit.
DottedVersion CudaLimit(const CheckContext& context) {
  const DriverChoice choice = ChooseDriver(context);
  const bool loses_compat = !CompatLibrary(context).empty();
  return choice.must_be_installed || loses_compat
             ? NewestCudaOf(DottedVersion(choice.driver.version))
             : context.newest_cuda;
}

DottedVersion ToolkitRelease(const CheckContext& context) {
  if (context.toolkit == nullptr) return {};
  return DottedVersion(context.toolkit->version().value()).Release();
}

// The package to ask pip for, or empty if the framework has no build for that CUDA.
std::string BuildFor(const v1::Framework& framework, const DottedVersion& cuda) {
  const std::string exact = absl::StrCat(cuda[0], cuda[1]);
  if (framework.name() == "CuPy") {
    return cuda >= DottedVersion{11, 2} ? absl::StrCat("cupy-cuda", cuda[0], "x")
                                        : "cupy-cuda" + exact;
  }
  if (framework.name() == "DALI")
    return absl::StrCat("nvidia-dali-cuda", cuda[0], cuda == DottedVersion{10, 2} ? 2 : 0);
  if (framework.name() == "MXNet") {
    if (cuda[0] > 11) return "";
    return cuda >= DottedVersion{11, 2} ? "mxnet-cu112" : "mxnet-cu" + exact;
  }
  // The releases that PyTorch publishes wheels for, newest first.
  for (const DottedVersion& release :
       {DottedVersion{13, 0}, DottedVersion{12, 8}, DottedVersion{12, 6}, DottedVersion{12, 4},
        DottedVersion{12, 1}, DottedVersion{11, 8}, DottedVersion{10, 2}}) {
    if (release[0] == cuda[0] &&
        (release <= cuda || release == DottedVersion{12, 1} || release[0] == 11)) {
      return absl::StrCat("torch --index-url https://download.pytorch.org/whl/cu", release[0],
                          release[1]);
    }
  }
  return "";
}

// A new PyTorch brings all of NVIDIA's wheels with it, so any other change to them would be lost.
// Empty if PyTorch stays.
std::string HowToReplacePyTorch(const CheckContext& context) {
  for (const v1::Framework& framework : context.stack.frameworks()) {
    if (framework.name() == "PyTorch" && MustBeReplaced(context, framework)) {
      return HowToReplace(context, framework, ChooseCuda(context));
    }
  }
  return "";
}

// Null if the wheel shares no file with another.
const v1::WheelConflict* ConflictOver(const CheckContext& context, const std::string& wheel) {
  for (const v1::WheelConflict& conflict : context.stack.wheel_conflicts()) {
    for (const std::string& rival : conflict.wheels()) {
      if (rival.starts_with(wheel + "==")) return &conflict;
    }
  }
  return nullptr;
}

std::string WithoutVersion(const std::string& pinned) {
  return pinned.substr(0, pinned.find("=="));
}

// With no requirement to go by, the build for the chosen CUDA is kept, or else the one in place.
std::string WheelToKeep(const CheckContext& context, const v1::WheelConflict& conflict) {
  const std::string suffix = absl::StrCat("(-cu(?:da)?", ChooseCuda(context)[0], R"([\dx]?==))");
  for (const std::string& wheel : conflict.wheels()) {
    if (context.toolkit != nullptr && !Capture(wheel, suffix).empty()) return wheel;
  }
  return conflict.winner().empty() ? *conflict.wheels().rbegin() : conflict.winner();
}

}  // namespace

bool SuitsNode(const CheckContext& context, const DottedVersion& cuda) {
  const DottedVersion limit = CudaLimit(context);
  return cuda.known() && (!limit.known() || cuda.Release() <= limit) &&
         std::ranges::all_of(context.gpus, [&](const CheckContext::Gpu& gpu) {
           const GpuSupport support = SupportFor(cuda.Release(), gpu.compute_capability);
           return support == GpuSupport::kNative || support == GpuSupport::kUnknown;
         });
}

DottedVersion ChooseCuda(const CheckContext& context) {
  const DottedVersion present = ToolkitRelease(context);
  DottedVersion limit = CudaLimit(context);
  std::vector<DottedVersion> releases = {{12, 6}, {12, 8}, {13, 0}, {11, 8}, {10, 2}};
  // Within a major version, the libraries that are installed stay valid.
  std::ranges::stable_partition(
      releases, [&](const DottedVersion& release) { return release[0] == present[0]; });
  const bool goes_down = !present.known() || present > limit;
  releases.insert(goes_down ? releases.begin() : releases.end(), limit);
  releases.insert(releases.begin(), present);
  for (const DottedVersion& release : releases) {
    if (SuitsNode(context, release)) return release;
  }
  if (limit.known()) return limit;
  return present.known() ? present : DottedVersion{12, 8};
}

std::string HowToGetChosenCuda(const CheckContext& context) {
  const DottedVersion cuda = ChooseCuda(context);
  if (cuda == ToolkitRelease(context) && ChooseDriver(context).must_be_installed) {
    return HowToRunChosenDriver(context);
  }
  const v1::Toolkit* toolkit = context.toolkit;
  if (toolkit != nullptr && toolkit->origin() == "conda") {
    return absl::StrCat("conda install --prefix ", Quoted(toolkit->path()),
                        " cuda-version=", cuda.Text());
  }
  if (toolkit != nullptr && toolkit->origin() == "pip") {
    const v1::InstalledStack* python = context.ActivePython();
    const CheckContext owner(context.inventory, python == nullptr ? context.stack : *python);
    std::string with_pytorch = HowToReplacePyTorch(owner);
    if (!with_pytorch.empty()) return with_pytorch;
    return absl::StrCat(owner.Pip(), " install 'cuda-toolkit[all]==", cuda.Text(), ".*'");
  }
  const std::string package = absl::StrCat("cuda-toolkit-", cuda[0], "-", cuda[1]);
  return context.HowToInstall(package, package);
}

bool LacksCodeFor(const v1::Framework& framework, const DottedVersion& compute_capability) {
  const GpuSupport support =
      SupportFor(DottedVersion(framework.built_for().value()), compute_capability);
  // The libraries that it comes with have no code for the GPU either, whatever PTX it has.
  if (support == GpuSupport::kGpuTooNew || support == GpuSupport::kGpuTooOld) return true;
  const std::vector<std::string> code(framework.architectures().begin(),
                                      framework.architectures().end());
  return !code.empty() && compute_capability.known() && !RunsOn(code, compute_capability);
}

bool MustBeReplaced(const CheckContext& context, const v1::Framework& framework) {
  const DottedVersion built_for(framework.built_for().value());
  const DottedVersion limit = CudaLimit(context);
  return (IsKnownMajor(built_for) && limit.known() && built_for[0] > limit[0]) ||
         std::ranges::any_of(context.gpus, [&](const CheckContext::Gpu& gpu) {
           return LacksCodeFor(framework, gpu.compute_capability);
         });
}

std::string HowToReplace(const CheckContext& context, const v1::Framework& framework,
                         const DottedVersion& cuda) {
  DottedVersion release = cuda.Release();
  // PyTorch's builds for later releases of CUDA 12 leave out GPUs before Turing.
  if (std::ranges::any_of(context.gpus, [](const CheckContext::Gpu& gpu) {
        return gpu.compute_capability.known() && gpu.compute_capability < DottedVersion{7, 5};
      })) {
    release = std::min(release, DottedVersion{12, 6});
  }
  const std::string build = BuildFor(framework, release);
  if (build.empty()) {
    // There is no build to change to, so its CUDA must be installed beside the chosen one.
    const std::string package =
        absl::StrCat("cuda-toolkit-", DottedVersion(framework.built_for().value())[0]);
    return context.HowToInstall(package, package);
  }
  return absl::StrCat(context.Pip(), " uninstall -y ", Quoted(framework.package()), " && ",
                      context.Pip(), " install ", build);
}

std::string WheelFamily(const std::string& wheel) {
  return Capture(wheel, R"(^(?:nvidia-)?(.*?)(?:-cu\d+)?$)");
}

DottedVersion LowerBound(const v1::WheelRequirement& requirement) {
  return DottedVersion(Capture(requirement.specifier(), R"((?:^|,)(?:===?|>=?|~=)([\d.]+))"));
}

const v1::WheelRequirement* LeadingRequirement(const CheckContext& context,
                                               const std::string& wheel) {
  const v1::WheelConflict* conflict = ConflictOver(context, wheel);
  const auto rank = [&](const v1::WheelRequirement& requirement) {
    return std::tuple(std::ranges::count(context.stack.frameworks(), requirement.package(),
                                         &v1::Framework::package) > 0 &&
                          LowerBound(requirement).known(),
                      LowerBound(requirement));
  };
  const v1::WheelRequirement* leader = nullptr;
  for (const v1::WheelRequirement& requirement : context.stack.wheel_requirements()) {
    const bool is_rival =
        conflict != nullptr && ConflictOver(context, requirement.wheel()) == conflict;
    if ((requirement.wheel() == wheel || is_rival) &&
        (leader == nullptr || rank(requirement) > rank(*leader))) {
      leader = &requirement;
    }
  }
  return leader;
}

std::string HowToInstallWheel(const CheckContext& context, const std::string& wheel) {
  if (std::string command = HowToReplacePyTorch(context); !command.empty()) return command;
  const v1::WheelRequirement* requirement = LeadingRequirement(context, wheel);
  const v1::WheelConflict* conflict = ConflictOver(context, wheel);
  std::string wanted = conflict == nullptr ? wheel : WheelToKeep(context, *conflict);
  if (requirement != nullptr) wanted = requirement->wheel() + requirement->specifier();
  if (conflict == nullptr) {
    const DottedVersion installed(
        requirement == nullptr ? "" : requirement->installed_version().value());
    // pip would otherwise leave alone a wheel whose version is right and whose files are not.
    const bool changes_version = requirement != nullptr && installed < LowerBound(*requirement);
    return absl::StrCat(context.Pip(), " install ",
                        changes_version ? "" : "--force-reinstall --no-deps ", Quoted(wanted));
  }
  // Removing only one of them would take the shared files from the other too.
  std::vector<std::string> names;
  for (const std::string& rival : conflict->wheels())
    names.push_back(Quoted(WithoutVersion(rival)));
  return absl::StrCat(context.Pip(), " uninstall -y ", absl::StrJoin(names, " "), " && ",
                      context.Pip(), " install ", Quoted(wanted));
}

}  // namespace gpugate
