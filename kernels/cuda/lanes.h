#ifndef GPUGATE_KERNELS_CUDA_LANES_H_
#define GPUGATE_KERNELS_CUDA_LANES_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

// Streams that fork from one and join it again, so that its events time them all.
class Lanes {
 public:
  static absl::StatusOr<Lanes> Create(size_t count, cudaStream_t trunk);

  // Calls `fill` with each lane's number and stream in turn.
  absl::Status Run(absl::FunctionRef<absl::Status(size_t, cudaStream_t)> fill) const;

 private:
  struct Lane {
    Stream stream;
    Event done;
  };

  cudaStream_t trunk_ = nullptr;
  Event fork_;
  std::vector<Lane> lanes_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_LANES_H_
