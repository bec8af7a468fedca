#ifndef GPUGATE_KERNELS_LIBRARIES_CUDNN_CONVOLUTION_H_
#define GPUGATE_KERNELS_LIBRARIES_CUDNN_CONVOLUTION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/libraries/cudnn.h"

namespace gpugate {

// A bf16 convolution with a stride of one.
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

  absl::Status Enqueue(void* a, void* b, void* c, cudaStream_t stream) {
    return graph_->Execute({a, b, c}, stream);
  }

 private:
  std::unique_ptr<CudnnGraph> graph_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUDNN_CONVOLUTION_H_
