#include "agent/inventory/inventory.h"

#include <sys/stat.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/daemon/config.h"
#include "agent/inventory/elf.h"
#include "agent/inventory/libraries.h"
#include "agent/inventory/toolkits.h"
#include "tests/support/replay.h"
#include "tests/support/testing.h"
#include "tests/support/tree.h"

namespace gpugate {
namespace {

using Lines = std::vector<std::string>;

Lines Toolkits(const v1::Inventory& inventory) {
  Lines lines;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    lines.push_back(absl::StrCat(toolkit.origin(), " ", toolkit.version().value(), " ",
                                 toolkit.path(),
                                 toolkit.active_because().empty() ? "" : " active"));
  }
  return lines;
}

// Each as "COMPONENT VERSION", and what becomes of it.
Lines Libraries(const v1::Inventory& inventory, const std::string& stack) {
  Lines lines;
  for (const v1::Library& library : FindStack(inventory, stack).value()->libraries()) {
    lines.push_back(absl::StrCat(library.component(), " ", library.version().value(),
                                 library.picked() ? " picked" : "",
                                 library.shadowed_by().empty() ? "" : " shadowed",
                                 library.found_by().empty() ? " unseen" : ""));
  }
  return lines;
}

TEST(InstallTest, DriverHasThreeVersions) {
  Tree tree;
  const v1::Inventory inventory = tree.Module("550.90.07", /*open=*/false)
                                      .UserSpace("570.26")
                                      .Gpu("NVIDIA H200", "0x2335")
                                      .Inventory();
  EXPECT_EQ(inventory.driver().kernel_module().value(), "550.90.07");
  EXPECT_EQ(inventory.driver().kernel_module().path(), "/proc/driver/nvidia/version");
  EXPECT_EQ(inventory.driver().module_flavour().value(), "proprietary");
  EXPECT_EQ(inventory.driver().user_space().value(), "570.26");
  EXPECT_EQ(inventory.driver().newest_cuda().value(), "12.8");
  EXPECT_EQ(inventory.gpus(0).vbios(), "96.00.a5.00.1a");
  EXPECT_EQ(inventory.gpus(0).compute_capability(), "9.0");
  EXPECT_EQ(inventory.gpus(0).numa_node(), 1);
  EXPECT_EQ(tree.Driver("700.10").Inventory().driver().newest_cuda().value(), "");
}

TEST(InstallTest, RunfileDebAndRpmSideBySide) {
  Tree tree;
  tree.Toolkit("/usr/local/cuda-11.8", "11.8").File("/usr/local/cuda-11.8/bin/cuda-uninstaller");
  tree.Toolkit("/usr/local/cuda-12.4", "12.4").Deb("cuda-cudart-12-4", "12.4.127-1");
  tree.Link("/usr/local/cuda", "/etc/alternatives/cuda")
      .Link("/etc/alternatives/cuda", "/usr/local/cuda-12.4");
  EXPECT_THAT(Toolkits(tree.Inventory()), ElementsAre("runfile 11.8.1 /usr/local/cuda-11.8",
                                                      "deb 12.4.1 /usr/local/cuda-12.4 active"));
  EXPECT_THAT(Libraries(tree.Inventory(), "cuda-11.8"), Contains("cublas 11.8.5.8 picked"));

  tree.Remove("/var/lib/dpkg")
      .File("/var/lib/rpm/rpmdb.sqlite", "\1cuda-cudart-12-4-12.4.127-1.src.rpm\1");
  EXPECT_THAT(Toolkits(tree.Inventory()), Contains(StartsWith("rpm 12.4.1")));
}

TEST(InstallTest, EachWayOfChoosingAToolkitIsNamed) {
  for (const auto& [variable, suffix] : Environment{{"PATH", "/bin"},
                                                    {"LD_LIBRARY_PATH", "/lib64"},
                                                    {"CUDA_HOME", ""},
                                                    {"CUDA_PATH", "/"}}) {
    Tree tree;
    tree.Toolkit("/usr/local/cuda", "12.4")
        .Toolkit("/data/cuda", "11.8")
        .Env(variable, "/data/cuda" + suffix);
    const v1::Inventory inventory = tree.Inventory();
    EXPECT_EQ(ActiveToolkit(inventory)->path(), "/data/cuda");
    EXPECT_THAT(ActiveToolkit(inventory)->active_because(), HasSubstr(variable));
  }
}

TEST(InstallTest, WrapperNamedNvccIsNoToolkit) {
  Tree tree;
  tree.Toolkit("/usr/local/cuda", "12.4").File("/usr/local/bin/nvcc", "#!/bin/sh\n");
  EXPECT_THAT(Toolkits(tree.Inventory()), ElementsAre("folder 12.4.1 /usr/local/cuda active"));
  tree.Link("/usr/local/bin/nvcc", "../cuda/bin/nvcc");
  EXPECT_THAT(Toolkits(tree.Inventory()), ElementsAre("folder 12.4.1 /usr/local/cuda active"));
}

TEST(InstallTest, VersionComesFromWhicheverSourceIsLeft) {
  Tree tree;
  tree.Toolkit("/opt/cuda", "12.4").File("/opt/cuda/version.txt", "CUDA Version 12.4.131\n");
  tree.File("/opt/cuda/bin/nvcc", "\1Cuda compilation tools, release 12.4, V12.4.131\1");
  Lines sources;
  for (const char* file : {"version.json", "version.txt", "include/cuda.h",
                           "lib64/libcudart.so.12.4.127", "bin/nvcc"}) {
    const v1::Fact version = tree.Inventory().toolkits(0).version();
    EXPECT_THAT(version.value(), StartsWith("12.4"));
    sources.push_back(version.source());
    tree.Remove(std::string("/opt/cuda/") + file);
  }
  EXPECT_THAT(sources,
              ElementsAre("version.json", "version.txt", "header", "file name", "nvcc's banner"));
}

TEST(InstallTest, PackagedLibrariesAndTheirSubfolders) {
  Tree tree;
  tree.Library(kSystemLibraries, "libnccl", "2.21.5").Deb("libnccl2", "2.21.5-1+cuda12.4");
  tree.Library(Join(kSystemLibraries, "libcutensor/12"), "libcutensor", "2.0.2");
  tree.Library(Join(kSystemLibraries, "libcusparseLt/12"), "libcusparseLt", "0.6.3.2");
  tree.File("/etc/ld.so.conf", "include ld.so.conf.d/*.conf # comment\n");
  tree.File("/etc/ld.so.conf.d/tensor.conf", Join(kSystemLibraries, "libcutensor/12\n"));
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_THAT(
      Libraries(inventory, "default"),
      ElementsAre("nccl 2.21.5 picked", "cutensor 2.0.2 picked", "cusparselt 0.6.3.2 unseen"));
  EXPECT_EQ(PickedLibrary(inventory.stacks(0), "nccl")->built_for().value(), "12");
}

TEST(InstallTest, HomeFolderWithLibrariesCopiedInByHand) {
  Tree tree;
  tree.Toolkit("/home/u/cuda-10.1", "10.1").Env("LD_LIBRARY_PATH", "/home/u/cuda-10.1/lib64");
  tree.File("/home/u/cuda-10.1/lib64/libcudnn.so.7")
      .File("/home/u/cuda-10.1/lib64/libcudnn.so.7.6.5");
  tree.File("/home/u/cuda-10.1/include/cudnn.h",
            "#define CUDNN_MAJOR 7\n#define CUDNN_MINOR 6\n#define CUDNN_PATCHLEVEL 5\n");
  tree.Library(kSystemLibraries, "libcudnn", "7.4.2");
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_THAT(Toolkits(inventory), ElementsAre("home 10.1.1 /home/u/cuda-10.1 active"));
  EXPECT_THAT(Libraries(inventory, "default"),
              testing::IsSupersetOf({"cudnn 7.6.5 picked", "cudnn 7.4.2 shadowed"}));
  EXPECT_EQ(PickedLibrary(inventory.stacks(0), "cudnn")->header_version().value(), "7.6.5");
}

TEST(InstallTest, NcclBuiltFromSource) {
  Tree tree;
  tree.File("/root/nccl/build/lib/libnccl.so.2", ReadFile(GPUGATE_VOLTA_ONLY).value());
  tree.File("/root/nccl/build/include/nccl.h", "#define NCCL_VERSION_CODE 21805\n");
  const v1::Library nccl = tree.Inventory().stacks(0).libraries(0);
  EXPECT_EQ(nccl.version().value(), "2.18.5");
  EXPECT_EQ(nccl.header_version().value(), "2.18.5");
  EXPECT_EQ(nccl.built_for().value(), "12");
  EXPECT_THAT(nccl.architectures(), ElementsAre("sm_70"));
  tree.File("/root/nccl/build/include/nccl.h", "#define NCCL_VERSION_CODE 2708\n");
  EXPECT_EQ(tree.Inventory().stacks(0).libraries(0).header_version().value(), "2.7.8");
}

TEST(InstallTest, CondaInBothLayouts) {
  Tree tree;
  const std::string old = "/opt/conda/envs/old";
  tree.File(old + "/conda-meta/cudatoolkit-11.3.1-h2bc3f7f_2.json")
      .Library(old + "/lib", "libcudart", "11.3.109");
  const std::string recent = "/opt/conda/envs/new";
  tree.File(recent + "/conda-meta/cuda-version-12.6-h7480c83_3.json").Env("CONDA_PREFIX", recent);
  tree.Library(recent + "/targets/x86_64-linux/lib", "libcudart", "12.6.77");
  tree.Link(recent + "/lib/libcudart.so.12", "../targets/x86_64-linux/lib/libcudart.so.12");
  tree.File("/opt/conda/envs/plain/conda-meta/python-3.12.0-0.json");
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_THAT(Toolkits(inventory),
              ElementsAre("conda 12.6 " + recent + " active", "conda 11.3.1 " + old));
  EXPECT_THAT(Libraries(inventory, "conda-new"), ElementsAre("cudart 12.6.77 picked"));
  EXPECT_THAT(Libraries(inventory, "conda-old"), Contains("cudart 11.3.109 picked"));
  EXPECT_THAT(ErrorOf(FindStack(inventory, "conda-plain")),
              HasSubstr("default, conda-new, conda-old"));
}

TEST(InstallTest, PipForCuda12) {
  Tree tree;
  tree.PyTorch("12.6").Wheel("nvidia_cublas_cu12", "12.6.4.1", "nvidia/cublas/lib/libcublas.so.12");
  tree.Wheel("cutensor_cu12", "2.2.0", "cutensor/lib/libcutensor.so.2");
  tree.Wheel("nvidia_cusparselt_cu12", "0.6.3", "cusparselt/lib/libcusparseLt.so.0");
  tree.Wheel("cupy_cuda12x", "13.4.1")
      .Wheel("mxnet_cu101", "1.9.1")
      .Wheel("nvidia_dali_cuda110", "1.30.0");
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_THAT(Toolkits(inventory),
              ElementsAre(absl::StrCat("pip 12.6.77 ", kSitePackages, "/nvidia active")));
  EXPECT_THAT(Libraries(inventory, "pip-venv"),
              ElementsAre("cudart 12.6.77 picked", "cublas 12.6.4.1 picked",
                          "cutensor 2.2.0 picked", "cusparselt 0.6.3 picked"));
  Lines frameworks;
  for (const v1::Framework& framework : inventory.stacks(1).frameworks()) {
    frameworks.push_back(framework.name() + " " + framework.built_for().value());
  }
  EXPECT_THAT(frameworks, ElementsAre("CuPy 12", "MXNet 10.1", "DALI 11", "PyTorch 12.6"));
}

TEST(InstallTest, PipForCuda13) {
  Tree tree;
  tree.PyTorch("13.0").Wheel("nvidia_cublas", "13.1.0.3", "nvidia/cu13/lib/libcublas.so.13");
  tree.Wheel("nvidia_nccl_cu13", "2.28.9", "nvidia/nccl/lib/libnccl.so.2")
      .Library(kSystemLibraries, "libnccl", "2.28.3");
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_THAT(Libraries(inventory, "pip-venv"),
              ElementsAre("cudart 13.0.77 picked", "cublas 13.1.0.3 picked", "nccl 2.28.9 picked",
                          "nccl 2.28.3 shadowed"));
  EXPECT_THAT(Libraries(inventory, "default"), Contains("nccl 2.28.3 picked"));
  EXPECT_EQ(EnvironmentFor(inventory.stacks(1), {{"LD_LIBRARY_PATH", "/x"}}).at("LD_LIBRARY_PATH"),
            absl::StrCat(kSitePackages, "/nvidia/cu13/lib:", kSitePackages, "/nvidia/nccl/lib:/x"));
}

TEST(InstallTest, ContainerWithACompatFolder) {
  Tree tree;
  tree.File("/.dockerenv").Driver("580.178.04").Toolkit("/usr/local/cuda", "13.0");
  const v1::Inventory inventory =
      tree.Library("/usr/local/cuda/compat", "libcuda", "580.95.05").Inventory();
  EXPECT_EQ(inventory.host().container().value(), "docker");
  EXPECT_THAT(Toolkits(inventory), ElementsAre("container 13.0.1 /usr/local/cuda active"));
  EXPECT_THAT(Libraries(inventory, "default"),
              testing::IsSupersetOf({"libcuda 580.178.04 picked", "libcuda 580.95.05 unseen"}));
  EXPECT_THAT(inventory.stacks(0).findings(), IsEmpty());
}

TEST(InstallTest, Wsl) {
  Tree tree;
  tree.File("/proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n");
  tree.File("/usr/lib/wsl/lib/libcuda.so.1")
      .File("/usr/lib/wsl/lib/libcuda.so.1.1")
      .Toolkit("/usr/local/cuda", "12.8");
  const v1::Inventory inventory = tree.Inventory();
  EXPECT_TRUE(inventory.host().has_wsl());
  EXPECT_EQ(inventory.driver().user_space().path(), "/usr/lib/wsl/lib/libcuda.so.1");
  EXPECT_EQ(inventory.driver().user_space().value(), "");
  EXPECT_THAT(inventory.stacks(0).findings(), IsEmpty());
}

TEST(InstallTest, ThisProjectsOwnEnvironment) {
  const std::string prefix = GPUGATE_BUILD_PREFIX;
  if (!std::filesystem::exists(prefix + "/conda-meta")) GTEST_SKIP() << "not built with conda";
  const v1::Inventory inventory = ReadInventory(
      {.environment = {{"CONDA_PREFIX", prefix}, {"PATH", prefix + "/bin"}}, .live = true});
  const v1::InstalledStack& stack = *FindStack(inventory, "conda-" + BaseName(prefix)).value();
  // The expected values are what CMake found by running the compilers and reading the headers.
  EXPECT_THAT(GPUGATE_NVCC_VERSION, StartsWith(ActiveToolkit(inventory)->version().value() + "."));
  EXPECT_EQ(ActiveToolkit(inventory)->origin(), "conda");
  EXPECT_THAT(ActiveToolkit(inventory)->missing_files(), IsEmpty());
  EXPECT_EQ(stack.gcc().value(), GPUGATE_GCC_VERSION);
  EXPECT_THAT(stack.ninja().value(), StartsWith("1."));
  const v1::Library& nccl = *PickedLibrary(stack, "nccl");
  EXPECT_THAT(nccl.path(), StartsWith(prefix));
  EXPECT_THAT(nccl.version().value(), AllOf(StartsWith("2."), nccl.header_version().value()));
  EXPECT_EQ(nccl.built_for().value(), "12");
  EXPECT_THAT(nccl.architectures(), Contains("sm_90"));
  EXPECT_THAT(PickedLibrary(stack, "cublas")->version().value(), StartsWith("12.9."));
}

TEST(RootTest, NoLinkLeadsOutAndNothingBlocks) {
  Tree tree;
  tree.File("/etc/passwd", "inside")
      .Link("/a", "/etc/passwd")
      .Link("/b", "../../../../../etc/passwd")
      .Link("/loop", "loop");
  ASSERT_EQ(mkfifo((tree.path() / "pipe").c_str(), 0600), 0);
  const Root root(tree.path());
  EXPECT_EQ(root.Read("/a"), "inside");
  EXPECT_EQ(root.Read("/b"), "inside");
  EXPECT_FALSE(root.Exists("/loop"));
  EXPECT_EQ(root.Read("/pipe"), "");
}

TEST(RootTest, DamagedFilesGiveUnknownAndNeverAWrongVersion) {
  Tree tree;
  tree.Driver("550.90.07")
      .Gpu("NVIDIA H200", "0x2335")
      .Toolkit("/usr/local/cuda", "12.4")
      .PyTorch("12.4");
  tree.Deb("libnccl2", "2.18.5-1+cuda12.2")
      .File(Join(kSystemLibraries, "libnccl.so.2"), ReadFile(GPUGATE_VOLTA_ONLY).value());
  tree.File("/etc/ld.so.cache", ReadFile("/etc/ld.so.cache").value_or("none"));
  std::mt19937 random(3);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(tree.path())) {
    if (entry.is_symlink() || !entry.is_regular_file()) continue;
    const std::string whole = ReadFile(entry).value();
    for (int round = 0; round < 3; ++round) {
      std::string damaged = whole.substr(0, random() % (whole.size() + 1));
      if (round == 0) std::ranges::generate(damaged, [&] { return static_cast<char>(random()); });
      WriteFile(entry, damaged);
      const v1::Inventory inventory = tree.Inventory();
      EXPECT_THAT(inventory.driver().kernel_module().value(), testing::AnyOf("", "550.90.07"));
      EXPECT_THAT(ActiveToolkit(inventory)->version().value(), StartsWith("12.4"));
      EXPECT_TRUE(v1::Inventory().ParseFromString(inventory.SerializeAsString())) << entry;
    }
    WriteFile(entry, whole);
  }
}

TEST(ElfTest, RunnerHasCodeForVoltaToBlackwellAndLinksNoCudaLibrary) {
  const ElfFile runner(Root().Open(GPUGATE_BIN "/gpugate-runner"));
  EXPECT_THAT(runner.GpuArchitectures(),
              testing::IsSupersetOf({"sm_70", "sm_90", "sm_120", "compute_90"}));
  EXPECT_THAT(runner.Needed(), AllOf(Contains("libc.so.6"), Each(Not(StartsWith("libcu")))));
}

TEST(LiveInventoryTest, AnswersWhenTheDriverHangs) {
  const ReplayMachine machine("probe_hangs: true");
  RunnerOptions runner = machine.runner();
  runner.timeout = absl::Milliseconds(200);
  const v1::Inventory inventory = TakeInventory(runner, {}).value();
  EXPECT_THAT(inventory.cuda_error(), HasSubstr("no answer"));
  EXPECT_FALSE(inventory.driver().probed());
  EXPECT_THAT(inventory.host().kernel().value(), Not(IsEmpty()));
}

TEST(ConfigTest, MistakesAreReportedWithTheirLine) {
  Tree tree;
  const auto load = [&](const std::string& yaml) {
    return LoadAgentConfig(tree.File("/agent.yaml", yaml).path() / "agent.yaml");
  };
  const auto good = load("stacks:\n- name: a\n  library_path: /\n  settings: {NCCL_ALGO: Ring}\n");
  ASSERT_OK(good);
  EXPECT_THAT(good->stacks.front().library_path, ElementsAre("/"));
  EXPECT_EQ(good->stacks.front().settings.at("NCCL_ALGO"), "Ring");
  EXPECT_THAT(ErrorOf(load("stacks:\n- name: a\n  rot: /\n")),
              HasSubstr("agent.yaml:3: unknown key \"rot\""));
  EXPECT_THAT(ErrorOf(load("stacks:\n- name: a\n  root: /no/such\n")),
              HasSubstr(":3: \"/no/such\""));
  EXPECT_THAT(ErrorOf(load("stacks:\n- name: a\n- name: a\n")),
              HasSubstr(":3: the name \"a\" is taken"));
  EXPECT_THAT(ErrorOf(load("stacks:\n- name: a\n  settings: {PATH: /}\n")),
              HasSubstr(":3: PATH is not"));
  EXPECT_THAT(ErrorOf(load("stacks: [\n")), HasSubstr("agent.yaml:2:"));
}

}  // namespace
}  // namespace gpugate
