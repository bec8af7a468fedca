// The kernel module, what else a driver needs, and what another driver would break. The expected
// branches are from NVIDIA's architecture matrix, and the device ids from pci.ids.

#include "absl/strings/str_cat.h"
#include "tests/agent/doctor/doctor_fixture.h"

namespace gpugate {
namespace {

constexpr const char* kKernel = "6.8.0-60-generic";
constexpr bool kProprietary = false;

class DriverTest : public DoctorTest {
 protected:
  DriverTest() { tree_.Remove("/usr/local").File("/proc/sys/kernel/osrelease", kKernel); }

  // Leaves one GPU that is known only by its id, with no module loaded.
  void Unload(const std::string& device_id) {
    tree_.Remove("/proc/driver").File("/proc/modules", "ext4 1 1 - Live 0x0\n");
    tree_.Gpu("", device_id, 1, "");
  }
  void InstallModule(const std::string& kernel, const std::string& file,
                     const std::string& contents = "compressed") {
    tree_.File(absl::StrCat("/lib/modules/", kernel, "/modules.dep"), file + ":\n");
    tree_.File(absl::StrCat("/lib/modules/", kernel, "/", file), contents);
  }
  void LoadAlso(const std::string& module) {
    tree_.File("/proc/modules", "nvidia 1 1 - Live\nnvidia_uvm 1 0 - Live\n" + module + " 1 0\n");
  }
};

TEST_F(DriverTest, TheDriverToInstallFollowsFromThePciId) {
  tree_.Remove(kSystemLibraries);
  for (const auto& [device_id, package] : Environment{{"0x1091", "cuda-drivers-390"},  // M2090
                                                      {"0x102d", "cuda-drivers-470"},  // K80
                                                      {"0x13f2", "cuda-drivers-580"},  // M60
                                                      {"0x15f8", "cuda-drivers-580"},  // P100
                                                      {"0x1db5", "cuda-drivers-580"},  // V100
                                                      {"0x1eb8", "nvidia-open"},       // T4
                                                      {"0x2901", "nvidia-open"}}) {    // B200
    Unload(device_id);
    EXPECT_FINDING("^error no-driver: .* install " + package + " && sudo reboot$");
  }
  // An image's compat folder is no driver that modprobe could load.
  tree_.Library("/cuda/compat", "libcuda", "570.26").Env("LD_LIBRARY_PATH", "/cuda/compat");
  tree_.Gpu("", "0x1db5", 2, "").Gpu("", "0x1eb8", 1, "").File("/var/lib/rpm/Packages");
  EXPECT_FINDING("proprietary driver of branch 580 or older.*nvidia-driver:580-dkms");
  tree_.Gpu("", "0x1db5", 1, "nouveau");
  EXPECT_FINDING("^error nouveau: .*580-dkms.*dracut");
}

TEST_F(DriverTest, ModprobeIsOfferedOnlyForAModuleThatCanDriveTheGpu) {
  Unload("0x1db5");
  InstallModule(kKernel, "updates/dkms/nvidia.ko", "license=NVIDIA\n");
  EXPECT_FINDING("^error no-driver: .*\\| sudo modprobe nvidia$");
  InstallModule(kKernel, "updates/dkms/nvidia.ko", "license=Dual MIT/GPL\n");
  EXPECT_FINDING("open kernel module cannot drive.*cuda-drivers-550 && sudo reboot$");
  tree_.Remove("/lib/modules").Deb("nvidia-dkms-550-open", "550.90.07-0ubuntu1");
  EXPECT_FINDING("open kernel module cannot drive.*cuda-drivers-550 && sudo reboot$");
  tree_.Remove("/var/lib/dpkg").UserSpace("590.44.01");
  EXPECT_FINDING("590.44.01 no longer supports.*cuda-drivers-580 && sudo reboot$");
  tree_.UserSpace("550.90.07").Gpu("", "0x2b85", 1, "");
  EXPECT_FINDING("too old .* branch 570.*nvidia-open && sudo reboot$");
}

TEST_F(DriverTest, ModuleIsNotBuiltForTheRunningKernel) {
  Unload("0x20b2");
  InstallModule(kKernel, "kernel/drivers/platform/x86/nvidia-wmi-ec-backlight.ko");
  InstallModule("6.8.0-52-generic", "updates/dkms/nvidia.ko.zst");
  EXPECT_FINDING(
      "^error no-driver: .*no nvidia.ko for the running kernel 6.8.0-60-generic.*install "
      "linux-headers-6.8.0-60-generic && sudo dkms autoinstall");
  InstallModule("6.8.0-58-generic", "kernel/nvidia-550srv-open/nvidia.ko");
  EXPECT_FINDING("install linux-modules-nvidia-550-server-open-6.8.0-60-generic &&");
  InstallModule(kKernel, "updates/dkms/nvidia-current.ko.xz");
  EXPECT_FINDING("\\| sudo modprobe nvidia$");
}

TEST_F(DriverTest, LoadedModuleCannotDriveTheGpu) {
  tree_.Gpu("Tesla P4", "0x1bb3").Driver("580.178.04");
  EXPECT_FINDING("^error needs-proprietary-module: .*before Turing.*Tesla P4.*cuda-drivers-580");
  tree_.Driver("580.178.04", kProprietary);
  EXPECT_HEALTHY();
  tree_.Driver("590.44.01", kProprietary);
  EXPECT_FINDING("^error driver-dropped-gpu: .*branch 580.*cuda-drivers-580");
  tree_.Gpu("NVIDIA GH200 480GB", "0x2342");
  EXPECT_FINDING("^error needs-open-module: .*Grace Hopper.*pinning-590 .* nvidia-open");
  tree_.Gpu("NVIDIA B300 SXM6 AC", "0x3182").Driver("570.26");
  EXPECT_FINDING("^error driver-predates-gpu: .*branch 580");
  CudaSays(0);
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, GpusThatNoOneDriverServesAreNotTradedForEachOther) {
  tree_.Driver("580.65.06").Gpu("", "0x128b", 2, "");  // A GT 710 for the console.
  EXPECT_HEALTHY();
  tree_.Gpu("", "0x1db5", 2, "");
  EXPECT_FINDING("^error needs-proprietary-module: .*cuda-drivers-580");
  tree_.Gpu("NVIDIA B200", "0x2901");
  EXPECT_FINDING(
      "^error needs-proprietary-module: .*together.*set-override 0000:02:00.0 vfio-pci$");
  tree_.Gpu("", "0x1db5", 2, "vfio-pci");
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, RebootIsNotOfferedForLibrariesThatHaveNoModule) {
  tree_.UserSpace("570.26");
  InstallModule(kKernel, "updates/dkms/nvidia.ko", "version=550.90.07\n");
  EXPECT_FINDING("^error driver-mismatch: .*would not help.*nvidia-open-570 && sudo reboot$");
  InstallModule(kKernel, "updates/dkms/nvidia.ko", "version=570.26\n");
  EXPECT_FINDING("^error driver-mismatch: .*\\| sudo reboot$");
}

TEST_F(DriverTest, CompatLibcudaThatARuntimeLinkedIn) {
  tree_.File("/.dockerenv").Library(kSystemLibraries, "libcuda", "570.26");
  EXPECT_HEALTHY();
  tree_.Gpu("NVIDIA GeForce GTX 1650", "0x1f82");
  const std::string relink =
      "^error compat-unsupported: .*804.*\\| sudo ln -sf libcuda.so.550.90.07 "
      "/usr/lib/x86_64-linux-gnu/libcuda.so.1$";
  EXPECT_FINDING(relink);
  tree_.Remove("/.dockerenv").File("/usr/local/cuda-12.8/compat/libcuda.so.570.26");
  EXPECT_FINDING(relink);
  // An upgrade that awaits its reboot has replaced NVML too.
  tree_.UserSpace("570.26");
  EXPECT_FINDING("^error driver-mismatch: .*sudo reboot$");
}

TEST_F(DriverTest, CompatLibcudaHasDroppedTheGpu) {
  tree_.Gpu("Tesla K80", "0x102d").Driver("450.80.02", kProprietary);
  tree_.Library("/cuda/compat", "libcuda", "470.57.02").Env("LD_LIBRARY_PATH", "/cuda/compat");
  EXPECT_HEALTHY();
  tree_.Library("/cuda/compat", "libcuda", "495.29.05");
  EXPECT_FINDING("^error compat-unsupported: .*no longer supports Tesla K80");
}

TEST_F(DriverTest, OpenModuleNeedsTheGspFirmwareOfItsVersion) {
  tree_.File("/lib/firmware/nvidia/550.67/gsp_ga10x.bin").Deb("nvidia-open-550", "550.90.07-1");
  const std::string missing = "^error gsp-firmware-missing: .*nvidia/550.90.07/gsp_ga10x.bin ";
  EXPECT_FINDING(missing + ".*--reinstall nvidia-firmware-550-550.90.07");
  tree_.File("/lib/firmware/nvidia/550.90.07/gsp_tu10x.bin");
  EXPECT_FINDING(missing);
  tree_.Module("550.90.07", kProprietary);
  EXPECT_HEALTHY();
  tree_.File("/proc/driver/nvidia/params", "EnableGpuFirmware: 1\n");
  EXPECT_FINDING(missing);
  tree_.Gpu("NVIDIA A100-SXM4-80GB", "0x20b2");
  EXPECT_HEALTHY();
  tree_.Gpu("NVIDIA L4", "0x27b8").File("/lib/firmware/updates/nvidia/550.90.07/gsp_ga10x.bin.zst");
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, FirmwareThatCannotBeSeenIsNotMissing) {
  tree_.File("/lib/firmware/file").Remove("/lib/firmware/file");
  EXPECT_HEALTHY();
  tree_.File("/lib/firmware/regulatory.db").File("/.dockerenv");
  EXPECT_HEALTHY();
  const std::string parameter = "/sys/module/firmware_class/parameters/path";
  tree_.Remove("/.dockerenv").File(parameter, "/run/nvidia/driver/lib/firmware\n");
  EXPECT_HEALTHY();
  tree_.Remove(parameter);
  EXPECT_FINDING("^error gsp-firmware-missing: .*550.90.07.run");
  CudaSays(0);
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, BlackwellBoardNeedsTheFabricManagerAndWhatThatNeeds) {
  tree_.Driver("580.95.05");
  UseGpus(8, "NVIDIA B200", "0x2901");
  EXPECT_FINDING("^error fabric-manager: .*802.*'nvidia-fabricmanager=580.95.05-\\*' nvlsm");
  tree_.Deb("nvidia-fabricmanager", "580.95.05-1");
  EXPECT_FINDING("^error fabric-manager: .*nvlsm, which is not installed");
  tree_.File("/opt/nvidia/nvlsm/sbin/nvlsm");
  EXPECT_FINDING("^error fabric-manager: .*ib_umad, which is not loaded.*modprobe ib_umad");
  LoadAlso("ib_umad");
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, OtherBlackwellMachinesNeedNoFabricManagerOfTheirOwn) {
  tree_.Driver("580.95.05");
  UseGpus(4, "NVIDIA B200", "0x2901");
  EXPECT_HEALTHY();
  UseGpus(8, "NVIDIA GB200", "0x2941");
  EXPECT_HEALTHY();
  UseGpus(8, "NVIDIA RTX PRO 6000 Blackwell Server Edition", "0x2bb5");
  EXPECT_HEALTHY();
  UseGpus(8, "NVIDIA B200", "0x2901");
  tree_.File("/.dockerenv");
  EXPECT_HEALTHY();
  tree_.Remove("/.dockerenv");
  CudaSays(0);
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, InfiniBandNeedsPeermemOrDmaBuf) {
  const std::string port = "/sys/class/infiniband/mlx5_0/ports/1";
  tree_.File(port + "/link_layer", "InfiniBand\n").File(port + "/state", "4: ACTIVE\n");
  EXPECT_HEALTHY();
  tree_.File("/proc/sys/kernel/osrelease", "5.4.0-190-generic\n");
  EXPECT_FINDING("^warning gpudirect-rdma-off: .*Linux 5.12.*sudo modprobe nvidia_peermem$");
  tree_.File("/proc/sys/kernel/osrelease", kKernel).Module("550.90.07", kProprietary);
  EXPECT_FINDING("^warning gpudirect-rdma-off: .*the open module");
  LoadAlso("nvidia_peermem");
  EXPECT_HEALTHY();
  LoadAlso("nv_peer_mem");
  EXPECT_HEALTHY();
  LoadAlso("mlx5_ib");
  tree_.File(port + "/link_layer", "Ethernet\n").File(port + "/rate", "25 Gb/sec (1X EDR)\n");
  EXPECT_HEALTHY();
  tree_.File(port + "/rate", "400 Gb/sec (4X NDR)\n");
  EXPECT_FINDING("^warning gpudirect-rdma-off");
  tree_.Gpu("NVIDIA GeForce RTX 4090", "0x2684");
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, LinuxDriverShadowsWsls) {
  tree_.Remove("/proc").Remove("/sys").Deb("libnvidia-compute-550", "550.90.07-0ubuntu1");
  tree_.File("/usr/lib/wsl/lib/libcuda.so.1").File("/usr/lib/wsl/lib/libnvidia-ml.so.1");
  EXPECT_HEALTHY();
  tree_.Env("LD_LIBRARY_PATH", kSystemLibraries);
  EXPECT_FINDING("^error linux-driver-on-wsl: .*error 100.*apt-get remove libnvidia-compute-550$");
  // This is how Docker passes WSL's own libraries to a container.
  tree_.Remove(kSystemLibraries).File(Join(kSystemLibraries, "libcuda.so.1"));
  EXPECT_HEALTHY();
  new_driver_.version = "580";
  EXPECT_FINDING("^error linux-driver-on-wsl: .*upgrade the driver in Windows");
}

TEST_F(DriverTest, NewDriverWouldDropAGpuOrChangeTheFlavour) {
  tree_.Gpu("Tesla V100-SXM2-16GB", "0x1db1").Module("550.90.07", kProprietary);
  CudaSays(0);
  new_driver_.version = "550.163.01";
  EXPECT_HEALTHY();
  new_driver_.version = "580.95.05";
  EXPECT_FINDING("^warning needs-proprietary-module: .*by default.*cuda-drivers-580$");
  new_driver_.version = "590";
  EXPECT_FINDING("^error driver-dropped-gpu: driver 590 .*V100.*cuda-drivers-580");
  tree_.Gpu("NVIDIA H200", "0x2335");
  EXPECT_HEALTHY();
  new_driver_.version = "470.256.02";
  EXPECT_FINDING("^error driver-predates-gpu: .*H200");
  new_driver_.version = "620";
  EXPECT_THAT(Findings(), ElementsAre(StartsWith("warning module-flavour-changes"),
                                      StartsWith("warning driver-unknown")));
}

TEST_F(DriverTest, NewDriverWouldLeaveTheFabricManagerBehind) {
  tree_.Deb("nvidia-fabricmanager-550", "550.90.07-1");
  new_driver_.version = "570.172.08";
  EXPECT_HEALTHY();
  AddNvswitch();
  EXPECT_FINDING("^error fabric-manager: .*550.90.07 .*'nvidia-fabricmanager-570=570.172.08-\\*'$");
  new_driver_.with_fabric_manager = true;
  EXPECT_FINDING("^warning fabric-manager");
  new_driver_ = {.version = "550.90.07"};
  EXPECT_HEALTHY();
  tree_.Remove("/var/lib/dpkg").File("/.dockerenv");
  new_driver_.version = "580";
  EXPECT_FINDING("^warning fabric-manager: the host's");
}

TEST_F(DriverTest, NewDriverWouldOvertakeACompatFolder) {
  tree_.Toolkit("/usr/local/cuda", "12.4").Library("/usr/local/cuda/compat", "libcuda", "570.26");
  new_driver_.version = "560.35.03";
  EXPECT_HEALTHY();
  new_driver_.version = "580.95.05";
  EXPECT_FINDING("^warning compat-too-old: .*570.26 would be older");
  tree_.Env("LD_LIBRARY_PATH", "/usr/local/cuda/compat");
  EXPECT_FINDING("^error compat-too-old: .*570.26 .*580.95.05.*unset LD_LIBRARY_PATH$");
  new_driver_.version = "570";
  EXPECT_FINDING("^warning compat-too-old: .*may be older");
  // A container runtime chooses afresh at each start.
  tree_.Env("LD_LIBRARY_PATH", "")
      .File("/.dockerenv")
      .Library(kSystemLibraries, "libcuda", "570.26");
  new_driver_.version = "580.95.05";
  EXPECT_FINDING("^warning compat-too-old: .*would be older");
  tree_.UserSpace("550.90.07")
      .File("/etc/ld.so.conf.d/00-compat-12.conf", "/usr/local/cuda/compat");
  EXPECT_HEALTHY();
  tree_.Remove("/.dockerenv");
  EXPECT_FINDING("^error compat-too-old");
}

TEST_F(DriverTest, OlderDriverWouldNotRunWhatIsInstalled) {
  tree_.Driver("580.95.05").PyTorch("13.0");
  new_driver_.version = "595.45.04";
  EXPECT_HEALTHY();
  new_driver_.version = "570.172.08";
  EXPECT_THAT(Findings(), ElementsAre(StartsWith("error toolkit-too-new"),
                                      StartsWith("error framework-too-new")));
  // These are then broken already, and not by the change.
  tree_.Driver("550.90.07");
  EXPECT_HEALTHY();
}

TEST_F(DriverTest, NewDriverIsNotPassedInSilenceForAnUnknownGpu) {
  new_driver_.version = "580";
  tree_.Gpu("NVIDIA Future", "0x7001");
  EXPECT_FINDING("^warning gpu-unknown: .*NVIDIA Future");
  EXPECT_THAT(Describe(WhatWouldBreak(new_driver_, {}, "default")),
              ElementsAre(StartsWith("warning gpu-unknown: no GPU")));
}

}  // namespace
}  // namespace gpugate
