#include "agent/doctor/driver_choice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/inventory/facts.h"

namespace gpugate {
namespace {

int DeviceId(const NodeGpu& gpu) {
  int id = 0;
  return gpu.device != nullptr && absl::SimpleHexAtoi(gpu.device->device_id(), &id) ? id : 0;
}

// Grace Hopper is the one GPU before Blackwell that the proprietary module does not support.
bool IsGraceHopper(const NodeGpu& gpu) {
  return absl::StrContains(gpu.name, "GH200") ||
         (DeviceId(gpu) >= 0x2340 && DeviceId(gpu) < 0x2380);
}

// A Kepler or older card, other than a Tesla K20, K40 or K80.
bool IsOldDisplayCard(const NodeGpu& gpu) {
  const int id = DeviceId(gpu);
  return id > 0 && id < 0x1340 && (id < 0x1020 || id > 0x103f) && gpu.device->driver() != "nvidia";
}

std::string FlavourOfPackages(const v1::Driver& driver) {
  if (absl::StrContains(driver.module_source().path(), "-open-")) return "open";
  std::string flavour;
  for (const auto& [name, version] : driver.packages()) {
    if (absl::StrContains(name, "-open")) return "open";
    const bool has_module =
        !Capture(name, R"(^(nvidia-(?:kernel-)?dkms|nvidia-driver-\d|cuda-drivers))").empty();
    if (has_module && DottedVersion(version)[0] <= kLastProprietaryBranch) flavour = "proprietary";
  }
  return flavour;
}

// Empty if packages of several versions are installed.
std::string VersionOfPackages(const v1::Driver& driver) {
  std::string found;
  for (const auto& [name, package_version] : driver.packages()) {
    const std::string version = Capture(package_version, R"(^(\d{3}\.[\d.]*\d))");
    if (version.empty() || absl::StrContains(name, "firmware")) continue;
    if (!found.empty() && found != version) return "";
    found = version;
  }
  return found;
}

std::optional<DriverRange> Intersect(const DriverRange& one, const DriverRange& other) {
  const DriverRange both = {.first_branch = std::max(one.first_branch, other.first_branch),
                            .last_branch = std::min(one.last_branch, other.last_branch),
                            .open = one.open && other.open,
                            .proprietary = one.proprietary && other.proprietary};
  if (both.first_branch > both.last_branch || (!both.open && !both.proprietary)) return {};
  return both;
}

DriverBuild ClosestWithin(const DriverRange& range, const DriverBuild& installed) {
  const int branch = installed.branch();
  DriverBuild driver;
  if (branch > 0 && branch >= range.first_branch && branch <= range.last_branch) {
    driver.version = absl::StrCat(branch);
  } else if (range.last_branch != DriverRange::kStillSupported) {
    driver.version = absl::StrCat(range.last_branch);
  }
  const bool keeps_proprietary = installed.flavour == "proprietary" && !driver.version.empty();
  const bool predates_open = !driver.version.empty() && driver.branch() < kFirstOpenBranch;
  const bool proprietary =
      !range.open || (range.proprietary && (keeps_proprietary || predates_open));
  driver.flavour = proprietary ? "proprietary" : "open";
  return driver;
}

}  // namespace

std::vector<NodeGpu> GpusToDrive(const CheckContext& context) {
  const auto& devices = context.inventory.pci_devices();
  std::vector<NodeGpu> gpus;
  for (const v1::Gpu& gpu : context.inventory.gpus()) {
    const auto device = std::ranges::find(devices, gpu.pci_bus_id(), &v1::PciDevice::address);
    gpus.push_back({.name = gpu.model().empty() ? "the GPU at " + gpu.pci_bus_id() : gpu.model(),
                    .compute_capability = DottedVersion(gpu.compute_capability()),
                    .device = device == devices.end() ? nullptr : &*device,
                    .works = context.CuInitReturned(0)});
  }
  const bool loaded = context.module.known() || context.HasModule("nvidia");
  for (const v1::PciDevice& device : devices) {
    const bool is_ours = device.driver().empty() || device.driver() == "nvidia" ||
                         (device.driver() == "nouveau" && !loaded);
    if (device.nvswitch() || !is_ours || std::ranges::count(gpus, &device, &NodeGpu::device) > 0) {
      continue;
    }
    gpus.push_back({.name = "the GPU at " + device.address(),
                    .compute_capability = DottedVersion(device.compute_capability()),
                    .device = &device});
  }
  const bool has_newer = !std::ranges::all_of(gpus, IsOldDisplayCard);
  // A card that is too old for the tables runs no CUDA that gpugate knows.
  std::erase_if(gpus, [&](const NodeGpu& gpu) {
    return IsOldDisplayCard(gpu) && (has_newer || !gpu.compute_capability.known());
  });
  for (NodeGpu& gpu : gpus) {
    gpu.drivers = DriversFor(gpu.compute_capability);
    if (IsGraceHopper(gpu)) gpu.drivers.proprietary = false;
  }
  return gpus;
}

DriverBuild InstalledDriver(const CheckContext& context) {
  const v1::Driver& driver = context.driver;
  DriverBuild installed = {driver.kernel_module().value(), driver.module_flavour().value()};
  const v1::Library* libcuda = context.libcuda;
  // A container's own files say nothing of what its host has installed.
  if (context.in_container() && context.module.known()) return installed;
  if (libcuda != nullptr && libcuda->kind().empty() && libcuda->has_version() &&
      context.MatchingCopyBehind(*libcuda) == nullptr &&
      DottedVersion(libcuda->version().value()) != context.module) {
    installed.version = libcuda->version().value();
  }
  // A module for the running kernel says most, but the next kernel's is usually built alike.
  const auto& files = driver.module_files();
  auto file = std::ranges::find(files, context.inventory.host().kernel().value(),
                                &v1::KernelModuleFile::kernel);
  if (file == files.end() && !context.module.known()) file = files.begin();
  if (file != files.end()) {
    if (file->has_flavour()) installed.flavour = file->flavour().value();
    if (file->has_version() && installed.version.empty())
      installed.version = file->version().value();
  }
  if (installed.version.empty()) installed.version = driver.module_source().value();
  if (installed.version.empty()) installed.version = VersionOfPackages(driver);
  if (installed.flavour.empty()) installed.flavour = FlavourOfPackages(driver);
  return installed;
}

std::optional<Diagnosis> WhyCannotDrive(const DriverBuild& driver, const NodeGpu& gpu) {
  if (gpu.works) return std::nullopt;
  const std::string name =
      absl::StrCat(gpu.name, " (compute capability ", gpu.compute_capability.Text(), ")");
  if (driver.branch() > gpu.drivers.last_branch) {
    return Diagnosis{
        .id = "driver-dropped-gpu",
        .summary = absl::StrFormat("driver %s no longer supports %s; branch %d is the last that "
                                   "does, with the proprietary module",
                                   driver.version, name, gpu.drivers.last_branch)};
  }
  if (driver.flavour == "proprietary" && !gpu.drivers.proprietary) {
    return Diagnosis{
        .id = "needs-open-module",
        .summary = absl::StrFormat("%s is a %s GPU, which only the open kernel module drives",
                                   gpu.name, IsGraceHopper(gpu) ? "Grace Hopper" : "Blackwell")};
  }
  if (driver.flavour == "open" && !gpu.drivers.open) {
    return Diagnosis{.id = "needs-proprietary-module",
                     .summary = "the open kernel module cannot drive GPUs before Turing, so " +
                                name + " needs the proprietary one"};
  }
  if (driver.branch() > 0 && driver.branch() < gpu.drivers.first_branch) {
    return Diagnosis{
        .id = "driver-predates-gpu",
        .summary = absl::StrFormat("driver %s is too old for %s, which needs branch %d or later",
                                   driver.version, name, gpu.drivers.first_branch)};
  }
  return std::nullopt;
}

DriverChoice ChooseDriver(const CheckContext& context) {
  DriverChoice choice = {.driver = InstalledDriver(context)};
  if (context.inventory.host().has_wsl()) return choice;
  const auto is_driven = [&](const NodeGpu& gpu) { return !WhyCannotDrive(choice.driver, gpu); };
  // Where no driver serves all, the GPUs that work now are kept, and then the newest.
  std::vector<NodeGpu> gpus = GpusToDrive(context);
  std::ranges::stable_sort(gpus, std::greater(), [&](const NodeGpu& gpu) {
    return std::pair(is_driven(gpu), gpu.compute_capability);
  });
  const bool has_driver = !choice.driver.version.empty() ||
                          (context.libcuda != nullptr && context.libcuda->kind().empty()) ||
                          context.HasModule("nvidia") || !context.driver.module_files().empty() ||
                          !context.inventory.gpus().empty();
  DriverRange range;
  for (const NodeGpu& gpu : gpus) {
    const std::optional<DriverRange> narrower = Intersect(range, gpu.drivers);
    if (!narrower) {
      choice.left_out.push_back(gpu);
      continue;
    }
    range = *narrower;
    choice.must_be_installed |= !has_driver || !is_driven(gpu);
  }
  if (choice.must_be_installed) choice.driver = ClosestWithin(range, choice.driver);
  return choice;
}

std::string HowToInstallDriver(const CheckContext& context, const DriverBuild& driver) {
  // From this branch, packages have no branch in their names, and another package pins it.
  constexpr int kFirstPinnedBranch = 590;
  const int branch = driver.branch();
  const bool open = driver.flavour == "open";
  const std::string package = open ? "nvidia-open" : "cuda-drivers";
  if (branch == 0) return context.HowToInstall(package, package);
  if (context.inventory.host().package_manager() == "dnf") {
    return absl::StrFormat(
        "sudo dnf module reset nvidia-driver && sudo dnf module enable nvidia-driver:%d-%s && "
        "sudo dnf install --allowerasing %s",
        branch, open ? "open" : "dkms", package);
  }
  const std::string install = "sudo apt-get install ";
  if (branch >= kFirstPinnedBranch) {
    return absl::StrCat(install, "nvidia-driver-pinning-", branch, " && ", install, package);
  }
  const bool ubuntu = absl::StrContains(context.inventory.host().os().value(), "Ubuntu");
  // Ubuntu's own archive has these too, so they need no repository of NVIDIA's.
  if (open ? branch < kFirstOpenByDefaultBranch : ubuntu) {
    return absl::StrCat(install, "nvidia-driver-", branch, open ? "-open" : "");
  }
  return absl::StrCat(install, package, "-", branch);
}

std::string HowToRunChosenDriver(const CheckContext& context) {
  const DriverChoice choice = ChooseDriver(context);
  return choice.must_be_installed ? HowToInstallDriver(context, choice.driver) + " && sudo reboot"
                                  : "sudo reboot";
}

std::string HowToInstallFabricManager(const CheckContext& context, const std::string& version) {
  constexpr int kFirstPlainNameBranch = 580;
  const DottedVersion wanted(version);
  std::string deb = "nvidia-fabricmanager";
  std::string rpm = deb;
  if (wanted.known()) {
    if (wanted[0] < kFirstPlainNameBranch) {
      absl::StrAppend(&deb, "-", wanted[0]);
      rpm = "nvidia-fabric-manager";
    }
    const bool whole = wanted.size() > 1;
    deb = Quoted(absl::StrCat(deb, "=", version, whole ? "-*" : ".*"));
    rpm = Quoted(absl::StrCat(rpm, "-", version, whole ? "" : ".*"));
  }
  const std::string more = IsBlackwellBoard(context) ? " nvlsm infiniband-diags" : "";
  return context.HowToInstall(deb + more, rpm + more);
}

std::string NvswitchEvidence(const CheckContext& context) {
  for (const v1::PciDevice& device : context.inventory.pci_devices()) {
    if (device.nvswitch() && device.driver() != "vfio-pci") return "NVSwitch " + device.address();
  }
  return IsBlackwellBoard(context) ? "the GPUs are those of an HGX Blackwell board, whose "
                                     "NVSwitches are not on the PCI bus"
                                   : "";
}

bool IsBlackwellBoard(const CheckContext& context) {
  // A virtual machine that has up to half of a board is served by its host's fabric manager.
  constexpr int kLargestPartition = 4;
  // GB200 and GB300 have other ids, and their fabric manager runs on the rack's switches.
  return std::ranges::count_if(GpusToDrive(context), [](const NodeGpu& gpu) {
           const int id = DeviceId(gpu);
           return !Capture(gpu.name, R"(\b(B[123]00)\b)").empty() ||
                  (id >= 0x2900 && id < 0x2940) || (id >= 0x3180 && id < 0x31c0);
         }) > kLargestPartition;
}

}  // namespace gpugate
