#ifndef GPUGATE_KERNELS_CUDA_DEVICE_H_
#define GPUGATE_KERNELS_CUDA_DEVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/cuda/ceilings.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

// The one GPU of this process, with its context current and a stream of its own.
class Device {
 public:
  // Also pins the calling thread to the CPUs that are nearest the GPU.
  static absl::StatusOr<std::unique_ptr<Device>> Open(const std::string& uuid);

  cudaStream_t stream() const { return stream_.get(); }
  int multiprocessors() const { return multiprocessors_; }
  int ordinal() const { return ordinal_; }
  int architecture() const { return architecture_; }  // Such as 90.
  size_t memory_bytes() const { return memory_bytes_; }

  // Of the GPU that is open, or zero if its context is broken.
  static size_t FreeBytes();

  // Asks the driver, which takes a while, the first time.
  const DeviceFacts& Facts();

  // Memory on another GPU, which this one reaches directly if it can.
  absl::StatusOr<DeviceBuffer<float>> AllocateOnPeer(const std::string& uuid, size_t count) const;

 private:
  Device() = default;

  Stream stream_;
  int multiprocessors_ = 0;
  int ordinal_ = 0;
  int architecture_ = 0;
  size_t memory_bytes_ = 0;
  DeviceFacts facts_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_DEVICE_H_
