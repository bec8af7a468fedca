// The few things that only CUDA's driver interface offers.

#ifndef GPUGATE_KERNELS_CUDA_DRIVER_API_H_
#define GPUGATE_KERNELS_CUDA_DRIVER_API_H_

#include <string_view>

#include <cuda.h>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {

struct ContextApi {
  SharedLibrary library;
  GPUGATE_IMPORT(cuCtxCreate_v2);
  GPUGATE_IMPORT(cuCtxDestroy_v2);
  GPUGATE_IMPORT(cuPointerGetAttribute);
  GPUGATE_IMPORT(cuModuleLoadData);
  GPUGATE_IMPORT(cuModuleUnload);
  GPUGATE_IMPORT(cuModuleGetFunction);
  GPUGATE_IMPORT(cuFuncSetAttribute);
  GPUGATE_IMPORT(cuLaunchKernel);
  GPUGATE_IMPORT(cuDeviceGetAttribute);
  GPUGATE_IMPORT(cuMemGetAllocationGranularity);
  GPUGATE_IMPORT(cuMemAddressReserve);
  GPUGATE_IMPORT(cuMemAddressFree);
  GPUGATE_IMPORT(cuMemCreate);
  GPUGATE_IMPORT(cuMemRelease);
  GPUGATE_IMPORT(cuMemMap);
  GPUGATE_IMPORT(cuMemUnmap);
  GPUGATE_IMPORT(cuMemSetAccess);
  GPUGATE_IMPORT_IF_THERE(cuTensorMapEncodeTiled);
};

inline absl::StatusOr<const ContextApi*> LoadContextApi() {
  return LoadOnce<ContextApi>({"libcuda.so.1"});
}

// The runtime shares the driver's codes.
inline absl::Status DriverStatus(CUresult result, std::string_view doing) {
  return CudaStatus(static_cast<cudaError_t>(result), doing);
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_DRIVER_API_H_
