// What can be learned about one copy of a library from its name, its package and its contents.

#ifndef GPUGATE_AGENT_INVENTORY_LIBRARY_FACTS_H_
#define GPUGATE_AGENT_INVENTORY_LIBRARY_FACTS_H_

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "agent/inventory/facts.h"
#include "agent/inventory/loader.h"
#include "agent/inventory/packages.h"

namespace gpugate {

struct Component {
  std::string_view name;
  std::string_view stem;     // Of its file's name.
  std::string_view package;  // A regular expression for its wheels and its conda and dpkg packages.
};

inline constexpr auto kComponents = std::to_array<Component>({
    {"libcuda", "libcuda", ""},
    {"nvml", "libnvidia-ml", ""},
    {"cudart", "libcudart", "cuda-runtime|cuda-cudart"},
    {"cublas", "libcublas", "cublas"},
    {"cudnn", "libcudnn", "cudnn"},
    {"nccl", "libnccl", "nccl"},
    {"cutensor", "libcutensor", "cutensor"},
    {"cusparselt", "libcusparseLt", "cusparselt"},
    {"cufft", "libcufft", "cufft"},
    {"nvrtc", "libnvrtc", "cuda-nvrtc"},
    {"nvjitlink", "libnvJitLink", "nvjitlink"},
});

inline bool IsDriverComponent(std::string_view name) { return name == "libcuda" || name == "nvml"; }

// `files` are the names of one build in `folder`, shortest first.
v1::Library DescribeLibrary(const Root& root, const Packages& system_packages,
                            const Component& component, const std::string& folder,
                            const std::vector<std::string>& files);

// cuDNN loads its sub-libraries by name. Adds to `cudnn` those of another version that the loader
// would find, first in `library_path` and then beside `cudnn` itself.
void FindForeignParts(const Root& root, const std::vector<SearchFolder>& library_path,
                      v1::Library& cudnn);

// The version in cuDNN's or NCCL's header in `include`. It has no path if there is no such header.
v1::Fact HeaderVersion(const Root& root, std::string_view component, const std::string& include);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_LIBRARY_FACTS_H_
