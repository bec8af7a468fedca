#include "kernels/benchmarks/gemm_problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/benchmarks/gemm_reference_kernels.h"
#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"
#include "kernels/outcomes.h"

namespace gpugate {
namespace {

constexpr int kElementsCheckedOnHost = 32;

// Written so that a NaN is never close.
bool IsClose(double actual, double expected, double allowed) {
  return std::abs(actual - expected) <= allowed;
}

}  // namespace

absl::StatusOr<GemmProblem> GemmProblem::Create(Precision precision, int size, uint64_t seed,
                                                cudaStream_t stream) {
  GemmProblem problem;
  problem.precision_ = precision;
  problem.size_ = size;
  problem.stream_ = stream;
  // As many bits as the type holds exactly.
  const unsigned bits = problem.is_bf16() ? 9 : 24;
  problem.a_values_ = {.seed = seed, .bits = bits};
  problem.b_values_ = {.seed = seed + 1, .bits = bits};

  const size_t count = static_cast<size_t>(size) * size;
  for (DeviceBuffer<std::byte>* matrix : {&problem.a_, &problem.b_, &problem.c_}) {
    ASSIGN_OR_RETURN(*matrix, DeviceBuffer<std::byte>::Allocate(count * problem.element_bytes()));
  }
  const auto fill = [&](void* matrix, RandomArray values) {
    return problem.is_bf16() ? LaunchFillBf16(matrix, count, values, stream)
                             : LaunchFill(static_cast<float*>(matrix), count, values, stream);
  };
  RETURN_IF_CUDA_ERROR(fill(problem.a_.data(), problem.a_values_));
  RETURN_IF_CUDA_ERROR(fill(problem.b_.data(), problem.b_values_));
  return problem;
}

Matmul::Options GemmProblem::matmul_options() const {
  return {
      .size = size_,
      .element = is_bf16() ? CUDA_R_16BF : CUDA_R_32F,
      .compute = precision_ == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
  };
}

absl::Status GemmProblem::Enqueue(const Matmul& matmul) const {
  return matmul.Enqueue(a_.data(), b_.data(), c_.data(), stream_);
}

absl::Status GemmProblem::Verify() const {
  RETURN_IF_ERROR(VerifyColumnChecksums());
  std::mt19937_64 random(a_values_.seed);
  for (int i = 0; i < kElementsCheckedOnHost; ++i) {
    const size_t row = random() % size_;
    RETURN_IF_ERROR(VerifyElement(row, random() % size_));
  }
  return absl::OkStatus();
}

// About ten standard deviations of the type's own rounding, on an element of typical size. The
// fp32 bound is tight enough to notice tf32 being used in its place.
double GemmProblem::AllowedError() const {
  const double typical_element = std::sqrt(size_) / 3;
  if (precision_ == Precision::kFp32) return 5e-5 * typical_element;
  return (precision_ == Precision::kTf32 ? 8e-3 : 2e-2) * typical_element;
}

// For random signs x, Cᵀx must equal Bᵀ(Ax).
absl::Status GemmProblem::VerifyColumnChecksums() const {
  std::vector<double> signs(size_);
  for (int i = 0; i < size_; ++i) signs[i] = RandomFloat(a_values_.seed + 2, i, 24) < 0 ? -1 : 1;

  std::array<DeviceBuffer<double>, 4> vectors;
  for (auto& vector : vectors) {
    ASSIGN_OR_RETURN(vector, DeviceBuffer<double>::Allocate(size_));
  }
  const auto& [x, ax, reference, checksums] = vectors;
  RETURN_IF_CUDA_ERROR(
      cudaMemcpyAsync(x.data(), signs.data(), x.bytes().size(), cudaMemcpyHostToDevice, stream_));
  RETURN_IF_CUDA_ERROR(
      LaunchGeneratedTimesVector(a_values_, false, size_, x.data(), ax.data(), stream_));
  RETURN_IF_CUDA_ERROR(
      LaunchGeneratedTimesVector(b_values_, true, size_, ax.data(), reference.data(), stream_));
  RETURN_IF_CUDA_ERROR(LaunchTransposedTimesVector(c_.data(), is_bf16(), size_, x.data(),
                                                   checksums.data(), stream_));
  ASSIGN_OR_RETURN(const std::vector<double> expected, Download(reference.span(), stream_));
  ASSIGN_OR_RETURN(const std::vector<double> actual, Download(checksums.span(), stream_));

  const double allowed = AllowedError() * std::sqrt(size_);
  for (int column = 0; column < size_; ++column) {
    if (!IsClose(actual[column], expected[column], allowed)) {
      return WrongResult(absl::StrFormat("the checksum of column %d is %.9g, not %.9g", column,
                                         actual[column], expected[column]));
    }
  }
  return absl::OkStatus();
}

absl::Status GemmProblem::VerifyElement(size_t row, size_t column) const {
  double expected = 0;
  for (int i = 0; i < size_; ++i) {
    expected += static_cast<double>(a_values_[(row * size_) + i]) * b_values_[(column * size_) + i];
  }
  const size_t index = (column * size_) + row;
  ASSIGN_OR_RETURN(const std::vector<std::byte> bytes,
                   Download(c_.span().subspan(index * element_bytes(), element_bytes()), stream_));
  // A bf16 is the upper half of a float.
  std::array<std::byte, sizeof(float)> widened = {};
  std::ranges::copy_backward(bytes, widened.end());
  const auto actual = std::bit_cast<float>(widened);
  if (!IsClose(actual, expected, 2 * AllowedError())) return WrongElement(index, actual, expected);
  return absl::OkStatus();
}

}  // namespace gpugate
