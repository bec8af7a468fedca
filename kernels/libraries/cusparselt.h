#ifndef GPUGATE_KERNELS_LIBRARIES_CUSPARSELT_H_
#define GPUGATE_KERNELS_LIBRARIES_CUSPARSELT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

absl::StatusOr<std::string> CusparseLtVersion();

// C = ABᵀ for square, row-major fp16 matrices, where half of each four elements of A are zero. This
// is the layout that PyTorch uses; column-major runs at under half the rate.
class SparseMatmul {
 public:
  struct Options {
    int size = 0;
  };

  static absl::StatusOr<SparseMatmul> Plan(const Options& options);

  // The first call compresses `a`, and later ones use that copy.
  absl::Status Enqueue(const void* a, const void* b, void* c, cudaStream_t stream);
  // The next call then compresses `a` again.
  void ForgetInputs();

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUSPARSELT_H_
