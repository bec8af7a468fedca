#ifndef GPUGATE_KERNELS_RUNNER_LOADED_LIBRARIES_H_
#define GPUGATE_KERNELS_RUNNER_LOADED_LIBRARIES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gpugate/v1/stack.pb.h"

namespace gpugate {

// Loads every library that a stack has a version for. One that does not load is passed over here,
// and fails its own benchmarks later.
void LoadEveryLibrary();

// The paths of NVIDIA's libraries in this process.
std::vector<std::string> LoadedFiles();
// It rises whenever any library is loaded or unloaded.
uint64_t CountLoads();

// The versions, builds and paths of those `files`. It loads nothing new.
v1::Stack DescribeLoaded(const std::vector<std::string>& files);

// "12.9" for 12090.
std::string CudaRelease(int code);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_RUNNER_LOADED_LIBRARIES_H_
