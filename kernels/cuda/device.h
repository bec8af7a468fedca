#ifndef GPUGATE_KERNELS_CUDA_DEVICE_H_
#define GPUGATE_KERNELS_CUDA_DEVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

// The one GPU of this process, with its context current and a stream of its own.
class Device {
 public:
  // Also pins the calling thread to the CPUs that are nearest the GPU.
  static absl::StatusOr<std::unique_ptr<Device>> Open(const std::string& uuid);

  cudaStream_t stream() const { return stream_.get(); }
  int multiprocessors() const { return multiprocessors_; }
  int compute_capability_major() const { return compute_capability_major_; }

 private:
  Device() = default;

  Stream stream_;
  int multiprocessors_ = 0;
  int compute_capability_major_ = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_DEVICE_H_
