#ifndef GPUGATE_KERNELS_LIBRARIES_CUDNN_H_
#define GPUGATE_KERNELS_LIBRARIES_CUDNN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

// As the library packs it.
absl::StatusOr<size_t> CudnnVersion();

// A bf16 convolution with a stride of one, through cuDNN's graph interface and by the heuristic's
// first choice, as the frameworks do.
class Convolution {
 public:
  enum class Pass {
    kForward,         // Enqueue(filter, input, output)
    kBackwardData,    // Enqueue(filter, output's gradient, input's gradient)
    kBackwardFilter,  // Enqueue(input, output's gradient, filter's gradient)
  };

  struct Options {
    Pass pass = Pass::kForward;
    // Images or filters, then channels, then each extent.
    std::vector<int64_t> input;
    std::vector<int64_t> filter;
    int64_t padding = 0;
    bool channels_last = true;
  };

  static absl::StatusOr<Convolution> Plan(const Options& options);

  absl::Status Enqueue(void* a, void* b, void* c, cudaStream_t stream);

 private:
  class Graph;

  std::shared_ptr<Graph> graph_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUDNN_H_
