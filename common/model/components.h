#ifndef GPUGATE_COMMON_MODEL_COMPONENTS_H_
#define GPUGATE_COMMON_MODEL_COMPONENTS_H_

#include <string>
#include <string_view>

namespace gpugate {

// The component that one of NVIDIA's libraries is a part of, by its file's name or path: "cudnn"
// for libcudnn_ops.so.9, and "libcuda" for the driver's JIT compiler. Empty for any other file, and
// for NVML, which belongs to the kernel module.
std::string_view ComponentOfFile(std::string_view path);

// "595.45.04" for libcuda.so.595.45.04. Empty if the name has no driver's version.
std::string DriverVersionOfFile(std::string_view path);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_COMPONENTS_H_
