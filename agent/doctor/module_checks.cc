// Whether a kernel module that can drive the GPUs is loaded, and has its firmware.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/doctor/check.h"
#include "agent/doctor/driver_choice.h"
#include "agent/inventory/facts.h"

namespace gpugate {
namespace {

bool IsLoaded(const CheckContext& context) {
  return context.module.known() || context.HasModule("nvidia");
}

std::string HowToRerunInstaller(const DriverBuild& driver) {
  return absl::StrCat("sudo sh NVIDIA-Linux-$(uname -m)-", Quoted(driver.version), ".run --dkms",
                      driver.flavour == "open" ? " -m=kernel-open" : "");
}

// The running kernel's folder must be visible, or else another kernel's module must be.
bool LacksModuleForKernel(const CheckContext& context) {
  const auto& files = context.driver.module_files();
  const std::string& kernel = context.inventory.host().kernel().value();
  return !context.in_container() && !kernel.empty() &&
         (!context.driver.modules_folder().empty() || !files.empty()) &&
         std::ranges::count(files, kernel, &v1::KernelModuleFile::kernel) == 0;
}

// The way depends on how the other kernels got their modules.
std::string HowToBuildModule(const CheckContext& context) {
  const std::string& kernel = context.inventory.host().kernel().value();
  const auto& files = context.driver.module_files();
  const std::string other = files.empty() ? "" : files.rbegin()->path();
  const std::string prebuilt = Capture(other, R"(/kernel/(nvidia-\d+(?:srv)?(?:-open)?)/)");
  if (!prebuilt.empty()) {
    return "sudo apt-get install " +
           Quoted(absl::StrCat("linux-modules-",
                               absl::StrReplaceAll(prebuilt, {{"srv", "-server"}}), "-", kernel));
  }
  const std::string headers =
      context.HowToInstall(Quoted("linux-headers-" + kernel), Quoted("kernel-devel-" + kernel));
  DriverBuild installed = InstalledDriver(context);
  const bool from_runfile = absl::StrContains(other, "/kernel/drivers/video/");
  if (from_runfile && !installed.version.empty()) {
    return absl::StrCat(headers, " && ", HowToRerunInstaller(installed));
  }
  const bool has_dkms = context.driver.has_module_source() || absl::StrContains(other, "/dkms/") ||
                        std::ranges::any_of(context.driver.packages(), [](const auto& package) {
                          return absl::StrContains(package.first, "dkms");
                        });
  if (has_dkms) return absl::StrCat(headers, " && sudo dkms autoinstall -k ", Quoted(kernel));
  if (installed.flavour.empty()) {
    const bool open = (installed.branch() == 0 || installed.branch() >= kFirstOpenBranch) &&
                      std::ranges::all_of(GpusToDrive(context),
                                          [](const NodeGpu& gpu) { return gpu.drivers.open; });
    installed.flavour = open ? "open" : "proprietary";
  }
  return absl::StrCat(headers, " && ", HowToInstallDriver(context, installed));
}

// Why modprobe alone would not bring the GPUs up, and what must be done first.
struct Obstacle {
  std::string reason;
  std::string evidence;
  std::string command;
};

Obstacle FindObstacle(const CheckContext& context) {
  const DriverChoice choice = ChooseDriver(context);
  if (choice.must_be_installed) {
    Obstacle obstacle = {.command = HowToInstallDriver(context, choice.driver)};
    for (const NodeGpu& gpu : GpusToDrive(context)) {
      if (const auto misfit = WhyCannotDrive(InstalledDriver(context), gpu)) {
        obstacle.reason = "the installed one would not help: " + misfit->summary;
      } else if (obstacle.reason.empty() && choice.driver.branch() == gpu.drivers.last_branch) {
        obstacle.reason = absl::StrFormat("it needs a proprietary driver of branch %d or older",
                                          gpu.drivers.last_branch);
      }
    }
    return obstacle;
  }
  if (!LacksModuleForKernel(context)) return {};
  const auto& files = context.driver.module_files();
  return {.reason = "there is no nvidia.ko for the running kernel " +
                    context.inventory.host().kernel().value(),
          .evidence = files.empty() ? "no kernel has one"
                                    : "another kernel has one: " + files.rbegin()->path(),
          .command = HowToBuildModule(context)};
}

Findings GpuWithoutDriver(const CheckContext& context) {
  if (IsLoaded(context) || context.inventory.host().has_wsl()) return {};
  for (const NodeGpu& gpu : GpusToDrive(context)) {
    if (gpu.device == nullptr || gpu.device->driver() == "nvidia" || gpu.works) continue;
    const Obstacle obstacle = FindObstacle(context);
    const std::string reason = obstacle.reason.empty() ? "" : "; " + obstacle.reason;
    const std::string first = obstacle.command.empty() ? "" : obstacle.command + " && ";
    Diagnosis diagnosis = {
        .id = "no-driver",
        .summary = "an NVIDIA GPU is on the bus, and no driver is loaded for it" + reason,
        .evidence = {Cite(*gpu.device), Cite("libcuda", context.driver.user_space()),
                     obstacle.evidence},
        .fix = first + "sudo modprobe nvidia"};
    if (ChooseDriver(context).must_be_installed) diagnosis.fix = HowToRunChosenDriver(context);
    if (gpu.device->driver() == "nouveau" || context.HasModule("nouveau")) {
      diagnosis.id = "nouveau";
      diagnosis.summary = "the GPU is driven by nouveau, which cannot run CUDA" + reason;
      // The initial RAM disk would otherwise load nouveau before the blacklist is read.
      diagnosis.fix = absl::StrCat(
          "echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/blacklist-nouveau.conf && ", first,
          context.inventory.host().package_manager() == "dnf" ? "sudo dracut --force"
                                                              : "sudo update-initramfs -u",
          " && sudo reboot");
    }
    return {Error(diagnosis)};
  }
  return {};
}

// Empty if the GPU can do without. By default the proprietary module falls back to running without
// GSP, and it insists only when EnableGpuFirmware is 1.
std::string NeededFirmware(const CheckContext& context, const NodeGpu& gpu) {
  constexpr int kFirstBranchWithTodaysNames = 530;
  const bool insists = context.driver.module_flavour().value() == "open" ||
                       context.driver.gsp_setting().value() == "1";
  if (!insists || gpu.compute_capability < DottedVersion{7, 5} ||
      WhyCannotDrive({context.driver.kernel_module().value(), ""}, gpu)) {
    return "";
  }
  if (context.module[0] < kFirstBranchWithTodaysNames || gpu.compute_capability[0] > 12)
    return "gsp";
  return gpu.compute_capability <= DottedVersion{8, 0} ? "gsp_tu10x" : "gsp_ga10x";
}

std::string HowToRestoreFirmware(const CheckContext& context) {
  const DriverBuild installed = InstalledDriver(context);
  // An upgrade has removed the loaded module's firmware, or is about to replace it.
  if (ChooseDriver(context).must_be_installed ||
      DottedVersion(installed.version) != context.module) {
    return HowToRunChosenDriver(context);
  }
  const auto& packages = context.driver.packages();
  const std::string& os = context.inventory.host().os().value();
  std::string install;
  if (context.inventory.host().package_manager() == "dnf") {
    const std::string package = Quoted("nvidia-kmod-common-" + installed.version);
    install = absl::StrCat("sudo dnf install ", package, " && sudo dnf reinstall ", package);
  } else if (packages.empty()) {
    install = HowToRerunInstaller(installed);
  } else if (packages.contains("nvidia-firmware")) {
    install = "sudo apt-get install --reinstall nvidia-firmware";
  } else if (absl::StrContains(os, "Debian")) {
    install = "sudo apt-get install --reinstall firmware-nvidia-gsp";
  } else {
    const bool server = std::ranges::any_of(
        packages, [](const auto& package) { return absl::StrContains(package.first, "-server"); });
    install = "sudo apt-get install --reinstall " +
              Quoted(absl::StrCat("nvidia-firmware-", installed.branch(), server ? "-server-" : "-",
                                  installed.version));
  }
  return install + " && sudo reboot";
}

Findings NoGspFirmware(const CheckContext& context) {
  const v1::Driver& driver = context.driver;
  // A GPU that answered a runner has its firmware, wherever the kernel found it.
  const bool answered = driver.probed() && !context.inventory.gpus().empty();
  if (answered || context.in_container() || !context.module.known() ||
      driver.firmware_folder().empty()) {
    return {};
  }
  for (const NodeGpu& gpu : GpusToDrive(context)) {
    const std::string name = NeededFirmware(context, gpu);
    const auto is_needed = [&](const v1::Fact& file) {
      return DottedVersion(file.value()) == context.module &&
             BaseName(file.path()).starts_with(name);
    };
    if (name.empty() || std::ranges::any_of(driver.gsp_firmware(), is_needed)) continue;
    Diagnosis diagnosis = {
        .id = "gsp-firmware-missing",
        .summary = absl::StrFormat(
            "the GSP firmware %s/nvidia/%s/%s.bin is missing, and the module cannot start %s "
            "without it",
            driver.firmware_folder(), driver.kernel_module().value(), name == "gsp" ? "gsp*" : name,
            gpu.name),
        .evidence = {Cite("kernel module", driver.kernel_module())},
        .fix = HowToRestoreFirmware(context)};
    for (const v1::Fact& file : driver.gsp_firmware()) {
      diagnosis.evidence.push_back(Cite("there is firmware for", file));
    }
    return {Error(diagnosis)};
  }
  return {};
}

}  // namespace

Findings DriverCannotDriveGpu(const CheckContext& context) {
  if (!IsLoaded(context) || context.inventory.host().has_wsl()) return {};
  const DriverBuild loaded = {context.driver.kernel_module().value(),
                              context.driver.module_flavour().value()};
  const DriverChoice choice = ChooseDriver(context);
  Findings findings;
  for (const NodeGpu& gpu : GpusToDrive(context)) {
    std::optional<Diagnosis> diagnosis = WhyCannotDrive(loaded, gpu);
    if (!diagnosis) continue;
    diagnosis->evidence = {gpu.device == nullptr ? "" : Cite(*gpu.device),
                           Cite("kernel module", context.driver.kernel_module()),
                           Cite("the module is", context.driver.module_flavour())};
    diagnosis->fix = HowToRunChosenDriver(context);
    if (gpu.device != nullptr &&
        std::ranges::count(choice.left_out, gpu.device, &NodeGpu::device) > 0) {
      diagnosis->summary +=
          "; no driver can drive it together with the other GPUs, so remove it, or set it aside "
          "for a virtual machine";
      diagnosis->fix =
          absl::StrCat("sudo driverctl set-override ", Quoted(gpu.device->address()), " vfio-pci");
    }
    findings.push_back(Error(*std::move(diagnosis)));
  }
  return findings;
}

std::vector<Check> ModuleChecks() {
  return {GpuWithoutDriver, DriverCannotDriveGpu, NoGspFirmware};
}

}  // namespace gpugate
