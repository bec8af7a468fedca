// The libraries that Python packages and builds get, and whether the fixes agree with each other.

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "re2/re2.h"
#include "tests/agent/doctor/doctor_fixture.h"

namespace gpugate {
namespace {

constexpr const char* kTorch = "torch-2.7.0";
constexpr const char* kNcclFile = "nvidia/nccl/lib/libnccl.so.2";

class LibrariesTest : public DoctorTest {
 protected:
  LibrariesTest() { tree_.File("/usr/bin/ninja"); }

  void RemoveWheel(const std::string& wheel) {
    tree_.Remove(Join(kSitePackages, wheel + ".dist-info"));
  }
};

TEST_F(LibrariesTest, WheelIsOlderThanItsFrameworksPin) {
  tree_.PyTorch("12.4").Requires(kTorch,
                                 R"(nvidia-nccl-cu12 (==2.19.3) ; platform_system == "Linux")");
  tree_.Wheel("nvidia_nccl_cu12", "2.18.1", kNcclFile);
  EXPECT_FINDING(
      "^error wheel-older-than-pin: .*undefined symbol.*pip install nvidia-nccl-cu12==2.19.3$");
  RemoveWheel("nvidia_nccl_cu12-2.18.1");
  tree_.Wheel("nvidia_nccl_cu12", "2.19.1", kNcclFile);
  EXPECT_FINDING("^warning wheel-older-than-pin");
  RemoveWheel("nvidia_nccl_cu12-2.19.1");
  tree_.Wheel("nvidia_nccl_cu12", "2.27.3", kNcclFile);
  tree_.Requires(kTorch, "nvidia-nccl-cu12>=3; sys_platform == 'win32'")
      .Requires(kTorch, "nvidia-nccl-cu12>=3; extra == 'future'");
  EXPECT_HEALTHY();
  tree_.Remove(Join(kSitePackages, "nvidia/nccl"));
  RemoveWheel("nvidia_nccl_cu12-2.27.3");
  EXPECT_FINDING("^warning library-missing: torch needs the wheel .*nvidia-nccl-cu12==2.19.3$");
  tree_.Library(kSystemLibraries, "libnccl", "2.21.5");
  EXPECT_HEALTHY();
}

TEST_F(LibrariesTest, PinsCountThroughTheExtrasThatAFrameworkAsksFor) {
  tree_.PyTorch("12.4").Wheel("cuda_toolkit", "12.4.1");
  tree_.Requires("cuda_toolkit-12.4.1", "nvidia-cublas-cu12==12.4.5.8.*; extra == 'cublas'");
  tree_.Wheel("nvidia_cublas_cu12", "12.1.3.1", "nvidia/cublas/lib/libcublas.so.12");
  EXPECT_HEALTHY();
  tree_.Requires(kTorch, "cuda-toolkit[cudart, cublas]==12.4.1");
  EXPECT_FINDING("^error wheel-older-than-pin: .*'nvidia-cublas-cu12==12.4.5.8.\\*'$");
}

TEST_F(LibrariesTest, BundledLibraryIsShadowedOnlyUnderItsOwnName) {
  const std::string bundled = Join(kSitePackages, "torch/lib");
  tree_.PyTorch("12.4").File(bundled + "/libcudnn.so.8").Env("LD_LIBRARY_PATH", "/apps/cudnn");
  tree_.Library("/apps/cudnn", "libcudnn", "9.1.0").Library(kSystemLibraries, "libcudnn", "8.0.3");
  EXPECT_HEALTHY();
  tree_.Library("/apps/cudnn", "libcudnn", "8.0.3");
  EXPECT_FINDING("^warning shadowed-wheel: cudnn 8.0.3 .*bundled in torch.*unset LD_LIBRARY_PATH$");
  tree_.Env("LD_LIBRARY_PATH", bundled + ":/apps/cudnn");
  EXPECT_HEALTHY();
}

TEST_F(LibrariesTest, OneSubLibraryOfCudnnComesFromAnotherVersion) {
  tree_.Library(kSystemLibraries, "libcudnn", "9.1.0")
      .Library(kSystemLibraries, "libcudnn_ops", "9.1.0")
      .Library("/left", "libcudnn_ops", "9.1.0")
      .Env("LD_LIBRARY_PATH", "/left");
  EXPECT_HEALTHY();
  tree_.Library("/left", "libcudnn_ops", "9.3.0");
  EXPECT_FINDING("^error cudnn-parts-differ: .*9.1.0, .*libcudnn_ops.so.9 .* 9.3.0.*unset LD_LIB");
  tree_.Env("LD_LIBRARY_PATH", absl::StrCat(kSystemLibraries, ":/left"));
  EXPECT_HEALTHY();
  tree_.Library(kSystemLibraries, "libcudnn_ops", "9.3.0");
  EXPECT_FINDING("^error cudnn-parts-differ: .*install cudnn9-cuda-12$");

  tree_.Remove(Join(kSystemLibraries, "libcudnn.so.9")).Env("LD_LIBRARY_PATH", "");
  tree_.Wheel("nvidia_cudnn_cu12", "9.1.0.70", "nvidia/cudnn/lib/libcudnn.so.9")
      .File(Join(kSitePackages, "nvidia/cudnn/lib/libcudnn_ops.so.9"))
      .Remove(Join(kSystemLibraries, "libcudnn.so.9.1.0"));
  EXPECT_HEALTHY();
  tree_.Env("LD_LIBRARY_PATH", "/left");
  EXPECT_FINDING("^warning shadowed-wheel: libcudnn_ops.so.9 9.3.0 .*the wheel's 9.1.0.70");
}

TEST_F(LibrariesTest, NcclHomeIsNotWhatLoads) {
  tree_.Library(kSystemLibraries, "libnccl", "2.23.4").Env("NCCL_HOME", "/usr");
  EXPECT_HEALTHY();
  tree_.Library("/src/nccl/build/lib", "libnccl", "2.27.0").Env("NCCL_HOME", "/src/nccl/build/");
  EXPECT_FINDING(
      "^warning nccl-home-not-loaded: .*2.27.0.*2.23.4.*export "
      "LD_LIBRARY_PATH=/src/nccl/build/lib$");
  // The fix raises nothing new, even where it puts this NCCL in front of a wheel's.
  tree_.Wheel("nvidia_nccl_cu12", "2.26.2", kNcclFile)
      .Env("LD_LIBRARY_PATH", "/src/nccl/build/lib");
  EXPECT_HEALTHY();
  tree_.Library("/src/nccl/build/lib", "libnccl", "2.18.1").Env("LD_LIBRARY_PATH", "");
  EXPECT_FINDING("^warning nccl-home-not-loaded: .*load NCCL 2.26.2.*unset NCCL_HOME$");
  tree_.Env("NCCL_HOME", Join(kSitePackages, "nvidia/nccl"));
  EXPECT_HEALTHY();
}

TEST_F(LibrariesTest, AnyPackagesBinaryMayNeedALibraryThatIsAbsent) {
  tree_.Wheel("anything", "1.0").Library(kSystemLibraries, "libcudnn", "9.2.1");
  tree_.Binary("anything-1.0", "anything/core.so",
               {"libc.so.6", "libcuda.so.1", "libcudart.so.12", "libcudnn.so.8"}, 0,
               "$ORIGIN/../..");
  EXPECT_FINDING("^warning library-missing: anything needs libcudnn.so.8, .*install libcudnn8$");
  tree_.File("/opt/venv/lib/python3.12/libcudnn.so.8");
  EXPECT_HEALTHY();
  tree_.Remove("/etc/ld.so.conf.d");
  EXPECT_FINDING("needs libcudart.so.12, .*export LD_LIBRARY_PATH=/usr/local/cuda-12.4/targets/");
  tree_.Wheel("supplier", "1.0", "supplier/deep/libcudart.so.12");
  EXPECT_HEALTHY();
  tree_.Binary("anything-1.0", "anything/old.so", {"libcufft.so.10", "libcurand.so.10"});
  EXPECT_FINDING("needs libcufft.so.10, libcurand.so.10, .*install cuda-libraries-11-8$");
}

TEST_F(LibrariesTest, FrameworkThatLacksALibraryIsAnError) {
  tree_.PyTorch("12.4").Requires(kTorch, "nvidia-cudnn-cu12==8.9.2.26");
  tree_.Binary(kTorch, "torch/lib/libtorch_cuda.so", {"libcudart.so.12", "libcudnn.so.8"});
  tree_.Wheel("nvidia_cudnn_cu12", "9.1.0.70", "nvidia/cudnn/lib/libcudnn.so.9");
  EXPECT_FINDING("^error library-missing: torch needs libcudnn.so.8.*nvidia-cudnn-cu12==8.9.2.26$");
}

TEST_F(LibrariesTest, OptionalPluginsAndBuildsForOtherCudasNeedNothing) {
  tree_.Wheel("cupy_cuda12x", "14.2.0").Wheel("bitsandbytes", "0.45.0");
  tree_.Binary("cupy_cuda12x-14.2.0", "cupy/core.so", {"libcublas.so.12"}, 1000)
      .Binary("cupy_cuda12x-14.2.0", "cupyx/cutensor.cpython-312.so", {"libcutensor.so.2"})
      .Binary("bitsandbytes-0.45.0", "bitsandbytes/lib_cuda118.so", {"libcudart.so.11.0"}, 1000)
      .Binary("bitsandbytes-0.45.0", "bitsandbytes/lib_cuda124.so", {"libcudart.so.12"});
  EXPECT_HEALTHY();
  tree_.Remove(Join(kSitePackages, "bitsandbytes/lib_cuda124.so"));
  EXPECT_FINDING("^warning library-missing: bitsandbytes needs libcudart.so.11.0");
}

TEST_F(LibrariesTest, OnnxRuntimeIsJudgedByItsDocumentationOnlyIfItsBinaryCannotBeRead) {
  const std::string provider = "onnxruntime/capi/libonnxruntime_providers_cuda.so";
  tree_.Library(kSystemLibraries, "libcudnn", "9.2.1").Wheel("onnxruntime_gpu", "1.17.0", provider);
  EXPECT_FINDING("^warning library-missing: onnxruntime-gpu needs libcudnn.so.8.*documentation");
  tree_.Binary("onnxruntime_gpu-1.17.0", provider, {"libcudnn.so.9"}, 1000)
      .Binary("onnxruntime_gpu-1.17.0", "onnxruntime/capi/libonnxruntime_providers_tensorrt.so",
              {"libcudnn.so.9", "libnvinfer.so.10"});
  EXPECT_HEALTHY();
}

TEST_F(LibrariesTest, BothFixesForAnOverwrittenWheelKeepTheFrameworksPin) {
  tree_.Remove("/usr/local").Driver("580.95.05").PyTorch("13.0");
  tree_.Requires(kTorch, "nvidia-nccl-cu13==2.29.7").Wheel("xgboost", "3.0.0");
  tree_.Requires("xgboost-3.0.0", "nvidia-nccl-cu12>=2.30");
  tree_.Wheel("nvidia_nccl_cu13", "2.29.7", kNcclFile, "for CUDA 13");
  tree_.Wheel("nvidia_nccl_cu12", "2.29.3", kNcclFile, "for 12");
  EXPECT_THAT(Findings(), AllOf(ElementsAre(StartsWith("error library-for-other-cuda"),
                                            StartsWith("warning wheel-conflict")),
                                Each(testing::EndsWith("pip install nvidia-nccl-cu13==2.29.7"))));
}

TEST_F(LibrariesTest, FixesToTheLibraryPathAreOneCommand) {
  tree_.PyTorch("12.4")
      .Library("/old", "libcudart", "12.1.105")
      .Library("/nccl/lib", "libnccl", "2.27.0");
  tree_.Env("LD_LIBRARY_PATH", "/usr/local/cuda/lib64/stubs:/mine:/old/").Env("NCCL_HOME", "/nccl");
  EXPECT_THAT(
      Findings(),
      AllOf(SizeIs(3), Each(testing::EndsWith("| export LD_LIBRARY_PATH=/nccl/lib:/mine"))));
}

TEST_F(LibrariesTest, FabricManagerFollowsTheDriverThatARebootWouldLoad) {
  AddNvswitch();
  tree_.UserSpace("550.107.02").Deb("nvidia-fabricmanager-550", "550.107.02-1");
  EXPECT_THAT(Findings(), AllOf(SizeIs(2), Each(testing::EndsWith("| sudo reboot"))));
}

// What a list of fixes would set, each with every value that one of them gives it.
std::map<std::string, std::set<std::string>> TargetsOf(const v1::InstalledStack& stack) {
  static const auto* const patterns = new std::map<std::string, std::string>{
      {"driver branch", R"((?:cuda-drivers-|nvidia-open-|pinning-|fabricmanager[-=])(\d+))"},
      {"module flavour", "install (cuda-drivers|nvidia-open)"},
      {"CUDA release", R"(install cuda-toolkit-(\d+-\d+))"},
      {"CUDA major of the toolkit, cuDNN and CuPy",
       R"((?:cuda-toolkit-|cudnn9-cuda-|install cupy-cuda)(\d\d))"},
      {"NCCL wheel", R"(install (?:--\S+ )*(nvidia-nccl\S+))"},
      {"CUDA_HOME", R"(CUDA_HOME=(\S+))"},
      {"library path", "((?:export|unset) LD_LIBRARY_PATH.*)"}};
  std::map<std::string, std::set<std::string>> targets;
  for (const v1::Finding& finding : stack.findings()) {
    for (const auto& [name, pattern] : *patterns) {
      if (std::string value; RE2::PartialMatch(finding.fix(), pattern, &value)) {
        targets[name].insert(value);
      }
    }
  }
  return targets;
}

TEST_F(LibrariesTest, NoTwoFixesUndoEachOther) {
  tree_.Toolkit("/opt/cuda-11.8", "11.8").Env("PATH", "/opt/cuda-11.8/bin");
  tree_.Env("CUDA_HOME", "/opt/cuda-11.8/bin").Library("/old", "libnccl", "2.8.4");
  tree_.Env("LD_LIBRARY_PATH", "/usr/local/cuda/lib64/stubs:/usr/local/cuda/lib64:/old");
  tree_.Library(kSystemLibraries, "libcudnn", "9.1.0").Deb("libcudnn9-cuda-12", "9.1.0.70-1");
  tree_.Deb("nvidia-fabricmanager-535", "535.54.03-1").Wheel("cupy_cuda12x", "13.0.0");
  tree_.Wheel("nvidia_nccl_cu13", "2.29.7", kNcclFile, "for CUDA 13");
  tree_.Wheel("nvidia_nccl_cu12", "2.29.3", kNcclFile, "for 12");
  std::set<std::string> compared;
  for (const auto& [model, device_id] : Environment{
           {"Tesla V100", "0x1db1"}, {"NVIDIA H100", "0x2330"}, {"NVIDIA B200", "0x2901"}}) {
    UseGpus(1, model, device_id);
    AddNvswitch();
    for (const char* driver : {"550.90.07", "570.26", "590.44.01"}) {
      for (const bool open : {false, true}) {
        for (const char* cuda : {"12.4", "13.0"}) {
          UseToolkit(cuda);
          tree_.Driver(driver, open);
          const v1::InstalledStack stack = Inventory().stacks(0);
          for (const auto& [name, values] : TargetsOf(stack)) {
            compared.insert(name);
            EXPECT_THAT(values, SizeIs(1))
                << name << " of " << model << ", driver " << driver << ", CUDA " << cuda << ":\n"
                << absl::StrJoin(Describe(stack.findings()), "\n");
          }
        }
      }
    }
  }
  EXPECT_THAT(compared, SizeIs(7));
}

}  // namespace
}  // namespace gpugate
