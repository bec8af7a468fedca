#ifndef GPUGATE_KERNELS_ATTENTION_ATTENTION_PROBLEM_H_
#define GPUGATE_KERNELS_ATTENTION_ATTENTION_PROBLEM_H_

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/attention/textbook_kernels.h"
#include "kernels/attention/token_kernels.h"
#include "kernels/data/attention_batch.h"
#include "kernels/data/tensor.h"
#include "kernels/runner/harness.h"

namespace gpugate {

// The tensors of a batch's attention on the GPU, with inputs that are the same every time.
//
// The heads of keys repeat after three, with their queries, so that a plain kernel in fp64 can
// check every output. Where the order of queries does not matter, those repeat too. The exact check
// of the forward pass has inputs that never repeat.
class AttentionProblem {
 public:
  struct Options {
    AttentionBatch batch;
    ElementType type = ElementType::kBf16;
    bool with_gradients = false;  // They are then the output.
    // Every logit is near -120, where fp32 cannot hold the power of its negative.
    bool has_negative_logits = false;
  };

  static absl::StatusOr<AttentionProblem> Create(Harness& harness, const Options& options);

  // In the order of cuDNN's arguments. The first four are q, k, v and the output.
  std::vector<void*> Arguments() const;

  // Adds the output and every check to an operation, which must not outlive the problem.
  TimedOperation WithChecks(TimedOperation operation);

 private:
  enum Role { kQ, kK, kV, kOutGradient, kOut, kQGradient, kKGradient, kVGradient, kRoles };
  static constexpr Role kFirstResult = kOut;

  AttentionProblem() = default;

  static bool IsOfKeys(Role role);
  TensorView TensorOf(Role role) const;
  SequenceView ViewOf(Role role, size_t sequence) const;
  Matrices DistinctOf(Role role, size_t sequence) const;
  RandomArray InputValues(Role role) const;
  KeyChoice ChoiceIn(size_t sequence) const;
  std::vector<Role> Results() const;

  absl::Status WorkOut(size_t sequence, std::array<Tensor, kRoles>& distinct) const;
  absl::Status Verify();
  absl::Status MakeExact();
  absl::Status VerifyExact() const;

  Options options_;
  uint64_t fresh_seed_ = 0;
  cudaStream_t stream_ = nullptr;
  Tensor memory_;  // Of every role in turn, so that the three gradients are one output.
  Tensor statistics_;
  double error_ = 0;
  bool is_exact_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_ATTENTION_ATTENTION_PROBLEM_H_
