#include "common/model/components.h"

#include <array>
#include <utility>

#include "common/model/patterns.h"

namespace gpugate {
namespace {

// By the name before ".so". The first pattern that matches counts.
constexpr auto kComponentsByStem = std::to_array<std::pair<const char*, std::string_view>>({
    {"libcuda", "libcuda"},
    {"libcudadebugger", "libcuda"},
    {"libnvidia-gpucomp", "libcuda"},
    {"libnvidia-nvvm*", "libcuda"},
    {"libnvidia-pkcs11*", "libcuda"},
    {"libnvidia-ptxjitcompiler", "libcuda"},
    {"libnvidia-tileiras", "libcuda"},
    {"libcublas*", "cublas"},
    {"libcudart", "cudart"},
    {"libcudnn*", "cudnn"},
    {"libcufft*", "cufft"},
    {"libcufile*", "cufile"},
    {"libcupti", "cupti"},
    {"libcurand", "curand"},
    {"libcusolver*", "cusolver"},
    {"libcusparse", "cusparse"},
    {"libcusparseLt", "cusparselt"},
    {"libcutensor*", "cutensor"},
    {"libnccl*", "nccl"},
    {"libnpp*", "npp"},
    {"libnvJitLink", "nvjitlink"},
    {"libnvinfer*", "tensorrt"},
    {"libnvjpeg", "nvjpeg"},
    {"libnvrtc*", "nvrtc"},
    {"libnvshmem*", "nvshmem"},
});

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::string_view ComponentOfFile(std::string_view path) {
  const std::string_view name = FileName(path);
  const size_t suffix = name.find(".so");
  if (suffix == std::string_view::npos) return "";
  const std::string stem(name.substr(0, suffix));
  for (const auto& [pattern, component] : kComponentsByStem) {
    if (MatchesGlob(pattern, stem)) return component;
  }
  return "";
}

std::string DriverVersionOfFile(std::string_view path) {
  const std::string name(FileName(path));
  if (!MatchesGlob("*.so.[0-9][0-9][0-9].[0-9]*", name)) return "";
  const std::string suffix = name.substr(name.find(".so.") + 4);
  return suffix.substr(0, suffix.find_first_not_of("0123456789."));
}

}  // namespace gpugate
