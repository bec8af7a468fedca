// Whether the GPUs have what they need to talk to each other, and to other nodes.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/doctor/check.h"
#include "agent/doctor/driver_choice.h"

namespace gpugate {
namespace {

constexpr int kSystemNotReady = 802;
constexpr const char* kStartFabricManager = "sudo systemctl enable --now nvidia-fabricmanager";

// Empty if nothing that the fabric manager needs on a Blackwell board is known to be missing.
std::string MissingOnBlackwellBoard(const CheckContext& context) {
  if (!IsBlackwellBoard(context)) return "";
  if (!context.in_container() && !context.driver.has_nvlink_subnet_manager()) {
    return "the NVLink subnet manager nvlsm, which is not installed";
  }
  const bool lacks_module = context.HasModule("nvidia") && !context.HasModule("ib_umad");
  return lacks_module ? "the kernel module ib_umad, which is not loaded" : "";
}

Findings FabricManager(const CheckContext& context) {
  const std::string nvswitch = NvswitchEvidence(context);
  const bool refused = context.CuInitReturned(kSystemNotReady);
  // A container cannot see the host's fabric manager.
  const bool can_infer = !nvswitch.empty() && !context.in_container() && !context.CuInitReturned(0);
  if (!refused && !can_infer) return {};

  const v1::Fact& manager = context.driver.fabric_manager();
  const DottedVersion version(manager.value());
  const std::string wanted = ChooseDriver(context).driver.version;
  const std::string start = absl::StrCat(
      IsBlackwellBoard(context)
          ? "echo ib_umad | sudo tee /etc/modules-load.d/ib_umad.conf && sudo modprobe "
            "ib_umad && "
          : "",
      kStartFabricManager);
  Diagnosis diagnosis = {
      .id = "fabric-manager",
      .evidence = {nvswitch, Cite("fabric manager", manager),
                   Cite("kernel module", context.driver.kernel_module()),
                   context.inventory.cuda_error()},
      .fix = absl::StrCat(HowToInstallFabricManager(context, wanted), " && ", start)};
  if (manager.path().empty() && !context.in_container()) {
    diagnosis.summary = "the node has NVSwitch, and no fabric manager is installed";
  } else if (version.Contradicts(context.module)) {
    diagnosis.summary = absl::StrFormat("the fabric manager is %s but the driver is %s",
                                        manager.value(), context.driver.kernel_module().value());
    // It was upgraded together with a driver that is not loaded yet.
    if (version == DottedVersion(wanted)) diagnosis.fix = HowToRunChosenDriver(context);
  } else if (const std::string missing = MissingOnBlackwellBoard(context); !missing.empty()) {
    diagnosis.summary = "on a Blackwell board, the fabric manager needs " + missing;
    if (context.in_container() || context.driver.has_nvlink_subnet_manager()) diagnosis.fix = start;
  } else if (refused) {
    diagnosis.summary = "the host's fabric manager is not running, or is not ready";
    diagnosis.fix = start;
  } else {
    return {};
  }
  diagnosis.summary += " (CUDA error 802)";
  return {Error(diagnosis)};
}

// An adapter reaches GPU memory through nvidia_peermem, or through DMA-BUF, which takes the open
// module and Linux 5.12.
Findings NoGpuDirectRdma(const CheckContext& context) {
  constexpr int kFirstBranchWithPeermem = 470;
  const v1::Host& host = context.inventory.host();
  if (host.rdma_devices().empty() || !context.HasModule("nvidia") ||
      context.HasModule("nvidia_peermem") || context.HasModule("nv_peer_mem") ||
      std::ranges::all_of(context.gpus, &CheckContext::Gpu::is_geforce)) {
    return {};
  }
  const DottedVersion kernel(host.kernel().value());
  const bool proprietary = context.driver.module_flavour().value() == "proprietary";
  if (!proprietary && (!kernel.known() || kernel >= DottedVersion{5, 12})) return {};
  const std::string module = context.module.known() && context.module[0] < kFirstBranchWithPeermem
                                 ? "nv_peer_mem"
                                 : "nvidia_peermem";
  return {Warning(
      {.id = "gpudirect-rdma-off",
       .summary = absl::StrFormat("GPUDirect RDMA is off, so traffic between nodes is copied "
                                  "through host memory: %s is not loaded, and DMA-BUF needs %s",
                                  module, proprietary ? "the open module" : "Linux 5.12"),
       .evidence = {Cite("adapter", host.rdma_devices(0)),
                    Cite("the module is", context.driver.module_flavour()),
                    Cite("kernel", host.kernel())},
       .fix = "sudo modprobe " + module})};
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
                   .fix = context.in_container() ? "docker run --shm-size=1g IMAGE"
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
           .evidence = {Cite(device), Cite("redirected by the bridge", device.acs())},
           .fix = absl::StrCat("sudo setpci -s ", Quoted(device.acs().value()),
                               " ECAP_ACS+0x6.w=0000")}));
    }
    if (!device.has_iommu()) continue;
    findings.push_back(Warning(
        {.id = "iommu-enabled",
         .summary =
             "the IOMMU translates the GPUs' transfers, which PCIe peer-to-peer does not support",
         .evidence = {Cite(device), Cite("IOMMU:", device.iommu())},
         .fix =
             context.inventory.host().package_manager() == "dnf"
                 ? "sudo grubby --update-kernel=ALL --args=iommu=pt && sudo reboot"
                 : R"(sudo sed -i 's/^GRUB_CMDLINE_LINUX="/&iommu=pt /' /etc/default/grub && sudo update-grub && sudo reboot)"}));
  }
  return findings;
}

}  // namespace

std::vector<Check> HardwareChecks() {
  return {FabricManager, NoGpuDirectRdma, SmallSharedMemory, PeerToPeerObstacles};
}

}  // namespace gpugate
