#ifndef GPUGATE_KERNELS_BENCHMARKS_GEMM_PROBLEM_H_
#define GPUGATE_KERNELS_BENCHMARKS_GEMM_PROBLEM_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/data/random.h"
#include "kernels/harness.h"
#include "kernels/libraries/cublaslt.h"

namespace gpugate {

enum class Precision { kFp32, kTf32, kBf16 };

// Random square matrices on the GPU, and the means to check that C = AᵀB.
class GemmProblem {
 public:
  static absl::StatusOr<GemmProblem> Create(Precision precision, int size, uint64_t seed,
                                            cudaStream_t stream);

  Matmul::Options matmul_options() const;
  Output output() const { return {.bytes = c_.bytes()}; }

  absl::Status Enqueue(const Matmul& matmul) const;

  // Every element counts in a checksum of its column, and the CPU works out a few exactly.
  absl::Status Verify() const;

 private:
  GemmProblem() = default;

  bool is_bf16() const { return precision_ == Precision::kBf16; }
  size_t element_bytes() const { return is_bf16() ? 2 : 4; }
  double AllowedError() const;
  absl::Status VerifyColumnChecksums() const;
  absl::Status VerifyElement(size_t row, size_t column) const;

  Precision precision_ = Precision::kFp32;
  int size_ = 0;
  cudaStream_t stream_ = nullptr;
  RandomArray a_values_;
  RandomArray b_values_;
  DeviceBuffer<std::byte> a_;
  DeviceBuffer<std::byte> b_;
  DeviceBuffer<std::byte> c_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_BENCHMARKS_GEMM_PROBLEM_H_
