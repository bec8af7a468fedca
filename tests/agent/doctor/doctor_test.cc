#include "agent/doctor/doctor.h"

#include "absl/strings/str_cat.h"
#include "agent/doctor/deep.h"
#include "agent/doctor/diagnosis.h"
#include "tests/agent/doctor/doctor_fixture.h"

namespace gpugate {
namespace {

TEST_F(DoctorTest, DriverAloneWheelsAloneAndNoGpuAreAllHealthy) {
  EXPECT_HEALTHY();
  tree_.Remove("/usr/local");
  EXPECT_HEALTHY();
  tree_.PyTorch("12.4").Wheel("nvidia_cuda_nvcc_cu12", "12.4.131", "nvidia/cuda_nvcc/bin/ptxas");
  UseGcc("14");
  EXPECT_HEALTHY();
  tree_.Remove("/proc").Remove("/sys").Remove("/usr/lib");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, ModuleAndLibrariesDisagree) {
  tree_.UserSpace("550.107.02");
  EXPECT_FINDING(
      "^error driver-mismatch: .* 550.90.07 but libcuda is 550.107.02; reboot.*sudo reboot$");
  tree_.Module("550.107.2");
  EXPECT_HEALTHY();
  tree_.UserSpace("550.54.14", "/old").Env("LD_LIBRARY_PATH", "/old:/my libs");
  EXPECT_FINDING("shadows the one that fits.*export LD_LIBRARY_PATH='/my libs'$");
}

TEST_F(DoctorTest, StubSuppliesLibcuda) {
  const std::string stubs = "/usr/local/cuda/lib64/stubs";
  tree_.Env("LIBRARY_PATH", stubs)
      .Env("LD_LIBRARY_PATH", absl::StrCat(kSystemLibraries, ":", stubs));
  EXPECT_HEALTHY();
  tree_.Env("LD_LIBRARY_PATH", stubs + "/");
  EXPECT_FINDING("^error stub-library: .*error 34.*unset LD_LIBRARY_PATH$");
  tree_.Link("/fake/libcuda.so.1", stubs + "/libcuda.so").Env("LD_LIBRARY_PATH", "/fake");
  EXPECT_FINDING("^error stub-library");
  tree_.Remove("/fake").File("/fake/libcuda.so.1");
  CudaSays(34);
  EXPECT_FINDING("^error stub-library: .*/fake/libcuda.so.1");
}

TEST_F(DoctorTest, CompatLibcudaIsOlderThanTheDriver) {
  tree_.Library(Join(kCuda, "compat"), "libcuda", "550.54.15");
  EXPECT_HEALTHY();
  tree_.File("/etc/ld.so.conf.d/00-compat.conf", "/usr/local/cuda/compat\n");
  EXPECT_FINDING(
      "^error compat-too-old: .*803.*through /etc/ld.so.conf.d/00-compat.conf.*sudo ldconfig$");
  tree_.Env("LD_LIBRARY_PATH", "/usr/local/cuda/compat");
  EXPECT_FINDING("^error compat-too-old: LD_LIBRARY_PATH puts");
}

TEST_F(DoctorTest, CompatLibcudaOnAGeForce) {
  tree_.Driver("535.54.03").Library(Join(kCuda, "compat"), "libcuda", "550.54.15");
  tree_.Env("LD_LIBRARY_PATH", "/usr/local/cuda/compat");
  EXPECT_HEALTHY();
  tree_.Gpu("NVIDIA GeForce RTX 4090", "0x2684");
  EXPECT_FINDING("^error compat-unsupported: .*RTX 4090.*804.*use the host's");
}

TEST_F(DoctorTest, FabricManagerMattersOnlyWithNvswitch) {
  tree_.Deb("nvidia-fabricmanager-535", "535.54.03-1");
  EXPECT_HEALTHY();
  AddNvswitch();
  EXPECT_FINDING(
      "^error fabric-manager: the fabric manager is 535.54.03 but the driver is 550.90.07");
  tree_.Remove("/var/lib/dpkg");
  EXPECT_FINDING("^error fabric-manager: .*no fabric manager.*nvidia-fabricmanager-550=550.90.07");
  tree_.File("/.dockerenv");
  EXPECT_HEALTHY();
  tree_.Remove("/.dockerenv")
      .File("/var/lib/dpkg/status",
            "Package: nvidia-fabricmanager-550\nStatus: install ok installed\nVersion: "
            "550.90.07-1\n");
  EXPECT_HEALTHY();
  CudaSays(802);
  EXPECT_FINDING("^error fabric-manager: .*not running.*systemctl");
}

TEST_F(DoctorTest, EmptyDriverLibraryMattersOnlyIfPicked) {
  tree_.File(Join(kSystemLibraries, "libcuda.so.999.1"), "");
  EXPECT_HEALTHY();
  tree_.Link(Join(kSystemLibraries, "libcuda.so.1"), "libcuda.so.999.1");
  EXPECT_FINDING(
      "^error empty-driver-library: .*sudo rm /usr/lib/x86_64-linux-gnu/libcuda.so.999.1");
}

TEST_F(DoctorTest, MissingUvmIsAnErrorOnlyIfCudaCannotStart) {
  tree_.File("/proc/modules", "nvidia 1 0 - Live 0x0\n").File("/usr/bin/nvidia-modprobe");
  EXPECT_HEALTHY();
  CudaSays(0);
  EXPECT_HEALTHY();
  CudaSays(999);
  EXPECT_FINDING("^error uvm-not-loaded: .*modprobe nvidia_uvm");
  tree_.Module("550.90.07");
  EXPECT_FINDING("^error cuda-cannot-start: .*999");
}

TEST_F(DoctorTest, GpuWithNoDriverOrNouveau) {
  tree_.Remove("/proc").Gpu("", "0x2330", 1, "");
  EXPECT_FINDING("^error no-driver: .*0000:01:00.0");
  tree_.Gpu("", "0x2330", 1, "nouveau");
  EXPECT_FINDING("^error nouveau: .*blacklist");
  tree_.Gpu("", "0x2330", 1, "vfio-pci");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, BlackwellNeedsTheOpenModule) {
  tree_.Module("550.90.07", /*open=*/false);
  EXPECT_HEALTHY();
  UseToolkit("12.8");
  tree_.Driver("570.26").Gpu("Unknown", "0x2b85");
  EXPECT_HEALTHY();
  tree_.Module("570.26", /*open=*/false);
  EXPECT_FINDING("^error needs-open-module: .*nvidia-open");
}

TEST_F(DoctorTest, EmptyCudaVisibleDevices) {
  tree_.Env("CUDA_VISIBLE_DEVICES", "0");
  EXPECT_HEALTHY();
  tree_.Env("CUDA_VISIBLE_DEVICES", "");
  EXPECT_FINDING("^error no-visible-gpu: .*unset CUDA_VISIBLE_DEVICES$");
}

TEST_F(DoctorTest, ToolkitsMajorVersionIsBeyondTheDriver) {
  tree_.Toolkit("/usr/local/cuda-13.0", "13.0");
  EXPECT_HEALTHY();
  EXPECT_THAT(ErrorsOf(*FindStack(Inventory(), "cuda-13.0").value()), SizeIs(1));
  UseToolkit("13.0");
  EXPECT_FINDING("^error toolkit-too-new: CUDA 13.0 needs driver 580.*cuda-toolkit-12-4$");
  UseToolkit("14.0");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, ToolkitsMinorVersionIsBeyondTheDriver) {
  UseToolkit("12.6");
  EXPECT_FINDING("^warning ptx-too-new: .*222");
  tree_.Gpu("Tesla V100-SXM2-16GB", "0x1db1").Driver("418.39", /*open=*/false);
  UseToolkit("10.2");
  EXPECT_FINDING("^error toolkit-too-new: CUDA 10.2 needs driver 440.33");
  tree_.Driver("450.51.05", /*open=*/false);
  EXPECT_HEALTHY();
  UseToolkit("11.2");
  EXPECT_FINDING("^error toolkit-too-new: CUDA 11.2 needs driver 450.80.2");
}

TEST_F(DoctorTest, ToolkitHasNoCodeForTheGpu) {
  tree_.Gpu("Tesla V100-SXM2-16GB", "0x1db1").Driver("580.65.06", /*open=*/false);
  EXPECT_HEALTHY();
  UseToolkit("13.0");
  EXPECT_FINDING("^error no-code-for-gpu: CUDA 13.0 has no code for Tesla V100.*cuda-toolkit-12-");
  tree_.Gpu("NVIDIA GeForce RTX 4090", "0x2684");
  UseToolkit("11.7");
  EXPECT_FINDING("^warning gpu-not-native");
}

TEST_F(DoctorTest, FrameworkHasNoCodeForTheGpu) {
  tree_.Remove("/usr/local")
      .Gpu("NVIDIA GeForce RTX 5080", "0x2c02")
      .Driver("570.26")
      .PyTorch("12.6");
  EXPECT_THAT(
      Findings(),
      Contains(testing::ContainsRegex("^error no-code-for-gpu: torch .*RTX 5080.*/cu128$")));
  tree_.Remove("/opt").PyTorch("12.8");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, NcclWasBuiltForAnotherGpu) {
  tree_.File("/src/nccl/build/lib/libnccl.so.2", ReadFile(GPUGATE_VOLTA_ONLY).value());
  tree_.Env("LD_LIBRARY_PATH", "/src/nccl/build/lib");
  EXPECT_FINDING(
      "^error no-code-for-gpu: nccl has code only for sm_70.*make -C /src/nccl .*sm_90$");
  tree_.Gpu("Tesla T4", "0x1eb8");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, TwoWheelsOwnOneFile) {
  tree_.Wheel("nvidia_cudnn_cu12", "9.1.0.70", "nvidia/cudnn/lib/libcudnn.so.9");
  tree_.Wheel("nvidia_nccl_cu11", "2.21.5", "nvidia/nccl/lib/libnccl.so.2", "older");
  EXPECT_HEALTHY();
  tree_.Wheel("nvidia_nccl_cu12", "2.26.2", "nvidia/nccl/lib/libnccl.so.2", "the newer");
  EXPECT_FINDING(
      "^warning wheel-conflict: nvidia-nccl-cu12==2.26.2 has overwritten nvidia-nccl-cu11==2.21.5");
}

TEST_F(DoctorTest, SystemLibraryShadowsAWheelsOnlyFromTheLibraryPath) {
  tree_.PyTorch("12.4").File("/opt/venv/bin/ninja");
  tree_.Wheel("nvidia_nvjitlink_cu12", "12.4.127", "nvidia/nvjitlink/lib/libnvJitLink.so.12");
  tree_.Library(kSystemLibraries, "libnvJitLink", "12.1.105");
  EXPECT_HEALTHY();
  tree_.Env("LD_LIBRARY_PATH", kSystemLibraries);
  EXPECT_FINDING(
      "^warning shadowed-wheel: nvjitlink 12.1.105 .* 12.4.127 .*winner: /usr/lib.*loser: "
      "/opt/venv");
  tree_.Library(kSystemLibraries, "libnvJitLink", "12.4.127");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, HeaderAndLibraryDisagree) {
  tree_.Library(kSystemLibraries, "libcudnn", "9.1.0")
      .Library(kSystemLibraries, "libnccl", "2.21.5");
  tree_.File("/usr/include/cudnn_version.h",
             "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n");
  tree_.File("/usr/include/nccl.h",
             "#define NCCL_MAJOR 2\n#define NCCL_MINOR 21\n#define NCCL_PATCH 5\n");
  EXPECT_HEALTHY();
  tree_.File(Join(kCuda, "include/nccl.h"),
             "#define NCCL_MAJOR 2\n#define NCCL_MINOR 8\n#define NCCL_PATCH 4\n");
  EXPECT_FINDING("^error header-mismatch: nccl's header is 2.8.4 but its library is 2.21.5");
  tree_.Remove(Join(kCuda, "include/nccl.h")).Library(kSystemLibraries, "libcudnn", "9.3.0");
  EXPECT_FINDING("^error header-mismatch: cudnn's header is 9.1.0 but its library is 9.3.0");
}

TEST_F(DoctorTest, LibraryWasBuiltForAnotherCuda) {
  tree_.Library(kSystemLibraries, "libnccl", "2.21.5").Deb("libnccl2", "2.21.5-1+cuda12.2");
  EXPECT_HEALTHY();
  tree_.Library(kSystemLibraries, "libcudnn", "9.1.0").Deb("libcudnn9-cuda-11", "9.1.0.70-1");
  EXPECT_FINDING("^error library-for-other-cuda: cudnn was built for CUDA 11.*cudnn9-cuda-12$");
}

TEST_F(DoctorTest, FrameworkWasBuiltForACudaThatIsNotThere) {
  tree_.Wheel("cupy_cuda12x", "13.0.0").Wheel("nvidia_dali_cuda120", "1.30.0");
  EXPECT_HEALTHY();
  tree_.Remove("/opt").Wheel("nvidia_dali_cuda110", "1.30.0");
  EXPECT_FINDING("^error framework-for-other-cuda: .*install nvidia-dali-cuda120$");

  tree_.Module("550.90.07", /*open=*/false);
  tree_.Gpu("Tesla V100-SXM2-16GB", "0x1db1").Remove("/opt").Wheel("cupy_cuda100", "7.8.0");
  UseToolkit("10.1");
  EXPECT_FINDING(
      "^error framework-for-other-cuda: cupy-cuda100 .* 10.0, .* 10.1 .*install cupy-cuda101$");
  tree_.Remove("/opt").Wheel("mxnet_cu112", "1.9.1");
  EXPECT_FINDING("^error framework-for-other-cuda: .*install mxnet-cu101$");
  UseToolkit("11.4");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, PyTorchBringsItsOwnCudaButNeedsADriverForIt) {
  tree_.PyTorch("11.8").File("/opt/venv/bin/ninja");
  EXPECT_HEALTHY();
  tree_.Remove("/opt").PyTorch("13.0");
  EXPECT_THAT(Findings(),
              Contains(testing::ContainsRegex("^error framework-too-new: torch .*/cu124$")));
}

TEST_F(DoctorTest, CudaHomeIsWrong) {
  tree_.Env("CUDA_HOME", "/usr/local/cuda/");
  EXPECT_HEALTHY();
  tree_.Env("CUDA_HOME", "/usr/local/cuda/bin");
  EXPECT_FINDING("^error bad-cuda-home: .*ends in /bin.*export CUDA_HOME=/usr/local/cuda$");
  tree_.Env("CUDA_HOME", "/usr/local/cuda-12.3");
  EXPECT_FINDING("^error bad-cuda-home: .*does not exist.*export CUDA_HOME=/usr/local/cuda-12.4$");
}

TEST_F(DoctorTest, ToolsNameDifferentToolkits) {
  tree_.Toolkit("/usr/local/cuda-12.1", "12.1")
      .Env("PATH", "/usr/local/cuda/bin")
      .Env("CUDA_HOME", kCuda);
  EXPECT_HEALTHY();
  tree_.Env("PATH", "/usr/local/cuda-12.1/bin");
  EXPECT_FINDING("^warning toolkits-disagree: .*nvcc on PATH leads to /usr/local/cuda-12.1");
}

TEST_F(DoctorTest, GccIsNewerThanNvccAccepts) {
  UseGcc("13");
  EXPECT_HEALTHY();
  UseGcc("14");
  EXPECT_FINDING("^warning gcc-too-new: gcc is 14, .* is 13 .*NVCC_CCBIN=g\\+\\+-13");
  tree_.File("/usr/bin/g++-13").Env("NVCC_CCBIN", "g++-13");
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, WheelsAreNoCompiler) {
  tree_.Remove("/usr/local")
      .Wheel("nvidia_cuda_nvcc_cu12", "12.4.131", "nvidia/cuda_nvcc/bin/ptxas");
  tree_.Wheel("nvidia_cuda_runtime_cu12", "12.4.127", "nvidia/cuda_runtime/include/cuda_runtime.h");
  EXPECT_HEALTHY();
  tree_.Env("CUDA_HOME", Join(kSitePackages, "nvidia/cuda_nvcc"));
  EXPECT_THAT(Findings(), AllOf(Contains(StartsWith("warning nvcc-missing")),
                                Contains(StartsWith("warning headers-missing")),
                                Contains(StartsWith("warning unversioned-link-missing")),
                                Each(StartsWith("warning"))));
}

TEST_F(DoctorTest, ExtensionsNeedStaticLibrariesAndNinja) {
  tree_.File(Join(kCuda, "lib64/libcudadevrt.a"), "");
  EXPECT_FINDING("^warning static-library-missing: .*libcudadevrt.a is missing or empty");
  tree_.File(Join(kCuda, "lib64/libcudadevrt.a")).Wheel("torch", "2.5.0+cu124");
  EXPECT_FINDING("^warning ninja-missing: .*pip install ninja$");
  tree_.Remove(Join(kCuda, "bin")).Remove(Join(kCuda, "lib64/libcudart_static.a"));
  EXPECT_HEALTHY();
}

TEST_F(DoctorTest, PeerToPeerObstaclesMatterOnlyWithSeveralGpus) {
  const std::string bridge = "/sys/devices/pci0000:00/0000:00:01.0/0000:80:00.0";
  // An AER capability at 0x100, which points to ACS at 0x110.
  std::string config(0x200, '\0');
  config.replace(0x100, 4, "\x01\0\x01\x11", 4).replace(0x110, 8, "\x0d\0\x01\0\x5f\0\x1d\0", 8);
  tree_.File(bridge + "/config", config)
      .File(bridge + "/0000:01:00.0/iommu_group/type", "DMA-FQ\n");
  tree_.File("/proc/mounts", "shm /dev/shm tmpfs rw,nosuid,size=65536k 0 0\n");
  EXPECT_HEALTHY();
  tree_.Gpu("NVIDIA H100 80GB HBM3", "0x2330", 2);
  EXPECT_THAT(Findings(), ElementsAre(StartsWith("warning small-shm: /dev/shm has 64 MB"),
                                      HasSubstr("setpci -s 0000:80:00.0"),
                                      StartsWith("warning iommu-enabled")));
  config[0x116] = 0;
  tree_.File(bridge + "/config", config)
      .File(bridge + "/0000:01:00.0/iommu_group/type", "identity\n");
  tree_.File("/proc/mounts", "shm /dev/shm tmpfs rw,nosuid,size=1048576k 0 0\n");
  EXPECT_HEALTHY();
}

TEST(FixTest, PathsStayOneWordInAShell) {
  EXPECT_EQ(Quoted("/usr/local/cuda-12.4"), "/usr/local/cuda-12.4");
  EXPECT_EQ(Quoted("/it's; rm $HOME"), R"('/it'\''s; rm $HOME')");
}

// A node with one GPU, whose Python is a shell script.
class DeepTest : public testing::Test {
 protected:
  v1::DoctorReport Examine(const std::string& python, absl::Duration timeout = absl::Minutes(1)) {
    const std::filesystem::path program =
        tree_.File("/python", "#!/bin/sh\n" + python).path() / "python";
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    const auto inventory = FromText<v1::Inventory>(
        absl::StrCat("gpus {} stacks { python: '", program.string(),
                     "' frameworks { name: 'PyTorch' built_for { value: '12' } } }"));
    v1::DoctorReport report;
    EXPECT_EQ(ExamineDeeply(inventory, inventory.stacks(0),
                            {.environment = CurrentEnvironment(), .timeout = timeout}, report),
              absl::OkStatus());
    return report;
  }

  Tree tree_;
};

TEST_F(DeepTest, FrameworkThatFailsOrHangsIsAnError) {
  EXPECT_THAT(Examine("exit 0").findings(), IsEmpty());
  const v1::Finding failed =
      Examine("echo Traceback; echo 'ImportError: libcudnn.so.9'; exit 1").findings(0);
  EXPECT_EQ(failed.severity(), v1::SEVERITY_ERROR);
  EXPECT_THAT(failed.evidence(), Contains("it exited with status 1: ImportError: libcudnn.so.9"));
  EXPECT_THAT(Examine("sleep 100", absl::Milliseconds(100)).findings(0).evidence(),
              Contains("it did not finish within 100ms"));
}

TEST_F(DeepTest, RecognisesCudaInitialisedBeforeFork) {
  const v1::DoctorReport report = Examine(
      R"(! grep -q os.fork "$1" || { echo 'Cannot re-initialize CUDA in forked subprocess'; exit 1; })");
  ASSERT_THAT(report.findings(), SizeIs(1));
  EXPECT_EQ(report.findings(0).id(), "cuda-before-fork");
  EXPECT_THAT(report.findings(0).summary(), HasSubstr("spawn"));
}

TEST_F(DeepTest, CompilesWithTheStacksOwnCompilers) {
  const auto examine = [](const std::string& gcc) {
    const auto inventory = FromText<v1::Inventory>(absl::StrCat(
        "toolkits { path: '/t' nvcc: '" GPUGATE_NVCC "' } stacks { toolkit: '/t' gcc { path: '",
        gcc, "' } }"));
    v1::DoctorReport report;
    EXPECT_EQ(ExamineDeeply(inventory, inventory.stacks(0), {.timeout = absl::Minutes(2)}, report),
              absl::OkStatus());
    return report;
  };
  EXPECT_EQ(examine(GPUGATE_GCC).proofs(0).status(), v1::STATUS_OK);
  EXPECT_EQ(examine("/bin/false").findings(0).id(), "compile-failed");
}

}  // namespace
}  // namespace gpugate
