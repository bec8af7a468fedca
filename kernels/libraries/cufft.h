#ifndef GPUGATE_KERNELS_LIBRARIES_CUFFT_H_
#define GPUGATE_KERNELS_LIBRARIES_CUFFT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

absl::StatusOr<std::string> CufftVersion();

// A batch of forward, complex Fourier transforms, out of place.
class Fourier {
 public:
  struct Options {
    int points = 0;
    int batch = 0;
    bool fp64 = false;
  };

  static absl::StatusOr<Fourier> Plan(const Options& options);

  // Its matrix is not stored, so the first tensor is empty.
  absl::Status Enqueue(const void* /*matrix*/, void* in, void* out, cudaStream_t stream) const;

 private:
  std::shared_ptr<const int> plan_;
  bool fp64_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUFFT_H_
