#ifndef GPUGATE_KERNELS_LIBRARIES_CUTENSOR_H_
#define GPUGATE_KERNELS_LIBRARIES_CUTENSOR_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

// As the library packs it.
absl::StatusOr<size_t> CutensorVersion();

// C[a,b,c,d] = A[e,f,a,b] B[f,e,c,d] in fp32, with the first mode running fastest.
class Contraction {
 public:
  struct Options {
    int64_t extent = 0;  // Of every mode.
  };

  static absl::StatusOr<Contraction> Plan(const Options& options);

  absl::Status Enqueue(const void* a, const void* b, void* c, cudaStream_t stream) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUTENSOR_H_
