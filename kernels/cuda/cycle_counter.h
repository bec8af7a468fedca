#ifndef GPUGATE_KERNELS_CUDA_CYCLE_COUNTER_H_
#define GPUGATE_KERNELS_CUDA_CYCLE_COUNTER_H_

#include <span>

#include "absl/status/statusor.h"
#include "kernels/cuda/device.h"
#include "kernels/cuda/handles.h"
#include "kernels/cuda/stamp_kernel.h"

namespace gpugate {

// Finds the clock that the SMs really run at. Under load it can be a fifth below the one that NVML
// reports, with no throttle reason given.
class CycleCounter {
 public:
  static absl::StatusOr<CycleCounter> Create(const Device& device);

  // Both are queued on the device's stream. An earlier count must have finished.
  absl::Status Start();
  absl::Status Stop();

  // Once the stream has passed Stop.
  int Megahertz() const;

 private:
  std::span<Stamp> starts() const { return stamps_.span().first(stamps_.size() / 2); }
  std::span<Stamp> stops() const { return stamps_.span().last(stamps_.size() / 2); }
  absl::Status Write(std::span<Stamp> stamps) const;

  cudaStream_t stream_ = nullptr;
  PinnedBuffer<Stamp> stamps_;
};

// The mean clock of the SMs that have both stamps, or zero if none has. A missing stamp is zero.
int MegahertzBetween(std::span<const Stamp> starts, std::span<const Stamp> stops);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_CYCLE_COUNTER_H_
