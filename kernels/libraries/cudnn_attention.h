#ifndef GPUGATE_KERNELS_LIBRARIES_CUDNN_ATTENTION_H_
#define GPUGATE_KERNELS_LIBRARIES_CUDNN_ATTENTION_H_

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/data/attention_batch.h"
#include "kernels/libraries/cudnn.h"

namespace gpugate {

// Fused attention in bf16. The graphs take these arguments, in this order:
//   inference  q, k, v, out
//   forward    q, k, v, out, statistics
//   backward   q, k, v, out, statistics, and the gradients of out, q, k and v
// The statistics are a float for each query and head. cuDNN compiles a kernel, which takes a while.
enum class AttentionPass { kInference, kForward, kBackward };
absl::StatusOr<std::unique_ptr<CudnnGraph>> PlanAttention(const AttentionBatch& batch,
                                                          AttentionPass pass);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUDNN_ATTENTION_H_
