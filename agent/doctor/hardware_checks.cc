// Whether the devices on the bus have what they need.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"

namespace gpugate {
namespace {

std::string CiteDevice(const v1::PciDevice& device) {
  return absl::StrFormat("/sys/bus/pci/devices/%s: NVIDIA device %s, driver %s", device.address(),
                         device.device_id(), device.driver().empty() ? "none" : device.driver());
}

// One that is bound to vfio-pci, say, has been given to a virtual machine on purpose.
Findings GpuWithoutDriver(const CheckContext& context) {
  if (context.module.known() || context.HasModule("nvidia") || context.inventory.host().has_wsl())
    return {};
  for (const v1::PciDevice& device : context.inventory.pci_devices()) {
    if (device.nvswitch()) continue;
    if (device.driver() == "nouveau" || (device.driver().empty() && context.HasModule("nouveau"))) {
      return {Error(
          {.id = "nouveau",
           .summary = "the GPU is driven by nouveau, which cannot run CUDA",
           .evidence = {CiteDevice(device)},
           .fix = "echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/blacklist-nouveau.conf && " +
                  context.HowToInstall("nvidia-open", "nvidia-open") + " && sudo reboot"})};
    }
    if (!device.driver().empty()) continue;
    return {Error({.id = "no-driver",
                   .summary = "an NVIDIA GPU is on the bus, and no driver is loaded for it",
                   .evidence = {CiteDevice(device)},
                   .fix = context.libcuda != nullptr
                              ? "sudo modprobe nvidia"
                              : context.HowToInstall("nvidia-open", "nvidia-open")})};
  }
  return {};
}

Findings BlackwellOnProprietaryModule(const CheckContext& context) {
  if (context.driver.module_flavour().value() != "proprietary") return {};
  std::vector<CheckContext::Gpu> gpus = context.gpus;
  for (const v1::PciDevice& device : context.inventory.pci_devices()) {
    if (!device.driver().empty() && device.driver() != "nvidia") continue;
    gpus.push_back({"the GPU at " + device.address(), DottedVersion(device.compute_capability())});
  }
  const auto blackwell = std::ranges::find_if(
      gpus, [](const CheckContext::Gpu& gpu) { return gpu.compute_capability[0] >= 10; });
  if (blackwell == gpus.end()) return {};
  return {Error(
      {.id = "needs-open-module",
       .summary = blackwell->name + " is a Blackwell GPU, which only the open kernel module drives",
       .evidence = {Cite("the loaded module is", context.driver.module_flavour())},
       .fix = context.HowToInstall("nvidia-open", "nvidia-open") + " && sudo reboot"})};
}

Findings FabricManager(const CheckContext& context) {
  constexpr int kSystemNotReady = 802;
  const auto& devices = context.inventory.pci_devices();
  const auto nvswitch = std::ranges::find_if(devices, [](const v1::PciDevice& device) {
    return device.nvswitch() && device.driver() != "vfio-pci";
  });
  const bool refused = context.CudaSaid(kSystemNotReady);
  // A container cannot see the host's fabric manager.
  const bool can_infer = nvswitch != devices.end() && !context.inventory.host().has_container() &&
                         !context.CudaSaid(0);
  if (!refused && !can_infer) return {};

  const v1::Fact& manager = context.driver.fabric_manager();
  const std::string wanted = context.driver.kernel_module().value();
  const std::string start = "sudo systemctl enable --now nvidia-fabricmanager";
  Diagnosis diagnosis = {
      .id = "fabric-manager",
      .evidence = {nvswitch == devices.end() ? "" : "NVSwitch " + nvswitch->address(),
                   Cite("fabric manager", manager),
                   Cite("kernel module", context.driver.kernel_module()),
                   context.inventory.cuda_error()},
      .fix = absl::StrCat(
          context.HowToInstall(
              Quoted(absl::StrCat("nvidia-fabricmanager-", context.module[0], "=", wanted, "-*")),
              Quoted("nvidia-fabric-manager-" + wanted)),
          " && ", start)};
  if (manager.path().empty() && !context.inventory.host().has_container()) {
    diagnosis.summary =
        "the node has NVSwitch, and no fabric manager is installed (CUDA error 802)";
    if (!context.module.known())
      diagnosis.fix = context.HowToInstall("nvidia-fabricmanager", "nvidia-fabric-manager");
  } else if (DottedVersion(manager.value()).Contradicts(context.module)) {
    diagnosis.summary = absl::StrFormat(
        "the fabric manager is %s but the driver is %s (CUDA error 802)", manager.value(), wanted);
  } else if (refused) {
    diagnosis.summary =
        "the host's fabric manager is not running, or is not ready (CUDA error 802)";
    diagnosis.fix = start;
  } else {
    return {};
  }
  return {Error(diagnosis)};
}

Findings SmallSharedMemory(const CheckContext& context) {
  constexpr uint64_t kDockersDefault = uint64_t{64} << 20U;
  const v1::Fact& size = context.inventory.host().shared_memory();
  uint64_t bytes = 0;
  if (context.gpus.size() < 2 || !absl::SimpleAtoi(size.value(), &bytes) || bytes > kDockersDefault)
    return {};
  return {Warning({.id = "small-shm",
                   .summary = absl::StrCat("/dev/shm has ", bytes >> 20U,
                                           " MB, which NCCL soon runs out of with several GPUs"),
                   .evidence = {Cite("bytes in /dev/shm:", size)},
                   .fix = context.inventory.host().has_container()
                              ? "docker run --shm-size=1g IMAGE"
                              : "sudo mount -o remount,size=1G /dev/shm"})};
}

Findings PeerToPeerObstacles(const CheckContext& context) {
  if (context.gpus.size() < 2) return {};
  Findings findings;
  for (const v1::PciDevice& device : context.inventory.pci_devices()) {
    if (device.has_acs()) {
      findings.push_back(Warning(
          {.id = "acs-enabled",
           .summary =
               "PCIe ACS sends peer-to-peer traffic through the CPU, which slows it or hangs it",
           .evidence = {CiteDevice(device), Cite("redirected by the bridge", device.acs())},
           .fix = absl::StrCat("sudo setpci -s ", Quoted(device.acs().value()),
                               " ECAP_ACS+0x6.w=0000")}));
    }
    if (!device.has_iommu()) continue;
    findings.push_back(Warning(
        {.id = "iommu-enabled",
         .summary =
             "the IOMMU translates the GPUs' transfers, which PCIe peer-to-peer does not support",
         .evidence = {CiteDevice(device), Cite("IOMMU:", device.iommu())},
         .fix =
             context.inventory.host().package_manager() == "dnf"
                 ? "sudo grubby --update-kernel=ALL --args=iommu=pt && sudo reboot"
                 : R"(sudo sed -i 's/^GRUB_CMDLINE_LINUX="/&iommu=pt /' /etc/default/grub && sudo update-grub && sudo reboot)"}));
  }
  return findings;
}

}  // namespace

std::vector<Check> HardwareChecks() {
  return {GpuWithoutDriver, BlackwellOnProprietaryModule, FabricManager, SmallSharedMemory,
          PeerToPeerObstacles};
}

}  // namespace gpugate
