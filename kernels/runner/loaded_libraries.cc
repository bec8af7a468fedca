#include "kernels/runner/loaded_libraries.h"

#include <link.h>

#include <algorithm>
#include <array>

#include <cuda_runtime_api.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/mapped_files.h"
#include "common/base/text.h"
#include "common/model/components.h"
#include "common/model/node_facts.h"
#include "kernels/libraries/cublaslt.h"
#include "kernels/libraries/cudnn.h"
#include "kernels/libraries/cufft.h"
#include "kernels/libraries/cusparselt.h"
#include "kernels/libraries/cutensor.h"
#include "kernels/libraries/nccl.h"
#include "kernels/libraries/nvrtc.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

// NVIDIA packs a version as major * `major_scale` + minor * 100 + patch.
std::string Dotted(size_t code, size_t major_scale) {
  return absl::StrCat(code / major_scale, ".", code % major_scale / 100, ".", code % 100);
}

absl::StatusOr<std::string> Unpack(const absl::StatusOr<size_t>& code,
                                   size_t first_with_wide_minor) {
  if (!code.ok()) return code.status();
  return Dotted(*code, *code < first_with_wide_minor ? 1000 : 10'000);
}

absl::StatusOr<std::string> CublasVersion() {
  ASSIGN_OR_RETURN(const CublasLtApi* api, LoadCublasLt());
  return Unpack(api->cublasLtGetVersion(), 100'000);
}

struct RuntimeApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cudaRuntimeGetVersion);
};

// Of the runtime that an application would load. The benchmarks use the runner's own static one.
absl::StatusOr<std::string> RuntimeVersion() {
  ASSIGN_OR_RETURN(
      const RuntimeApi* api,
      LoadOnce<RuntimeApi>({"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}));
  int code = 0;
  if (api->cudaRuntimeGetVersion(&code) != cudaSuccess) return absl::UnknownError("no version");
  return CudaRelease(code);
}

struct VersionedLibrary {
  const char* component;
  const char* stem;
  absl::StatusOr<std::string> (*version)();  // Loads it. Null where only the file's name tells.
};

constexpr auto kVersionedLibraries = std::to_array<VersionedLibrary>({
    {"libcuda", "libcuda", nullptr},
    {"ptxjit", "libnvidia-ptxjitcompiler", nullptr},
    {"cuda", "libcudart", RuntimeVersion},
    {"cublas", "libcublasLt", CublasVersion},
    {"nccl", "libnccl", [] { return Unpack(NcclVersion(), 10'000); }},
    {"cudnn", "libcudnn", [] { return Unpack(CudnnVersion(), 10'000); }},
    {"cufft", "libcufft", CufftVersion},
    {"nvrtc", "libnvrtc", NvrtcVersion},
    {"cusparselt", "libcusparseLt", CusparseLtVersion},
    {"cutensor", "libcutensor", [] { return Unpack(CutensorVersion(), 10'000); }},
});

}  // namespace

void LoadEveryLibrary() {
  // By the name that libcuda asks for when it first compiles PTX.
  SharedLibrary::Open({"libnvidia-ptxjitcompiler.so.1"}).IgnoreError();
  for (const VersionedLibrary& library : kVersionedLibraries) {
    if (library.version != nullptr) library.version().IgnoreError();
  }
}

std::vector<std::string> LoadedFiles() {
  std::vector<std::string> files;
  for (const std::string& file : MappedFiles(ReadFile("/proc/self/maps").value_or(""))) {
    if (!ComponentOfFile(file).empty()) files.push_back(file);
  }
  return files;
}

uint64_t CountLoads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = first->dlpi_adds + first->dlpi_subs;
        return 1;
      },
      &loads);
  return loads;
}

v1::Stack DescribeLoaded(const std::vector<std::string>& files) {
  v1::Stack stack;
  stack.set_revision(kStackRevision);
  for (const VersionedLibrary& library : kVersionedLibraries) {
    const auto file = std::ranges::find_if(files, [&](const std::string& path) {
      return absl::StrContains(path, absl::StrCat("/", library.stem, ".so"));
    });
    if (file == files.end()) continue;
    (*stack.mutable_paths())[library.component] = Printable(*file);
    const std::string version =
        library.version != nullptr ? library.version().value_or("") : DriverVersionOfFile(*file);
    if (!version.empty()) (*stack.mutable_versions())[library.component] = version;
    if (const std::string build = BuildIdOf(*file); !build.empty())
      (*stack.mutable_builds())[library.component] = build;
  }
  if (stack.paths().contains("libcuda")) {
    const std::string libcuda = stack.paths().at("libcuda");
    (*stack.mutable_paths())["driver"] = libcuda;
  }
  return stack;
}

std::string CudaRelease(int code) { return absl::StrCat(code / 1000, ".", code % 1000 / 10); }

}  // namespace gpugate
