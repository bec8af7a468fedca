#include "kernels/products/problem.h"

#include <cmath>
#include <random>
#include <vector>

#include "kernels/data/random_data.h"
#include "kernels/products/checksum_kernels.h"

namespace gpugate {
namespace {

constexpr int kElementsCheckedOnHost = 32;

absl::StatusOr<Tensor> MakeInput(Factor& factor, ElementType type, uint64_t seed,
                                 cudaStream_t stream) {
  const bool two_of_four = factor.values.two_of_four;
  factor.values = ValuesFor(type, seed);
  factor.values.two_of_four = two_of_four;
  return Tensor::Random(type, factor.stored, factor.values, stream);
}

}  // namespace

absl::StatusOr<Problem> Problem::Create(Harness& harness, const Product& product,
                                        uint64_t variant) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  const uint64_t seed = harness.seed() + (2 * variant);
  Problem problem;
  problem.product_ = product;
  problem.stream_ = device->stream();
  ASSIGN_OR_RETURN(problem.a_, MakeInput(problem.product_.a, product.input, seed, problem.stream_));
  ASSIGN_OR_RETURN(problem.b_,
                   MakeInput(problem.product_.b, product.input, seed + 1, problem.stream_));
  ASSIGN_OR_RETURN(problem.c_, Tensor::Allocate(product.output, size_t{product.m} * product.n));
  return problem;
}

absl::Status Problem::Verify() const {
  ASSIGN_OR_RETURN(const auto scratch, DeviceBuffer<double>::Allocate(product_.k));
  RETURN_IF_ERROR(VerifyWithKernel("the checksum of column", stream_, [&](Mismatches* found) {
    return LaunchColumnChecksums(product_, c_.view(), AllowedError() * std::sqrt(product_.m),
                                 scratch.data(), found, stream_);
  }));
  std::mt19937_64 random(product_.a.values.seed);
  for (int i = 0; i < kElementsCheckedOnHost; ++i) {
    const unsigned row = random() % product_.m;
    RETURN_IF_ERROR(VerifyElement(row, random() % product_.n));
  }
  return absl::OkStatus();
}

double Problem::AllowedError() const {
  const double typical_element = std::sqrt(product_.terms) / 3;
  return product_.rounding * typical_element;
}

absl::Status Problem::VerifyElement(unsigned row, unsigned column) const {
  double expected = 0;
  for (unsigned l = 0; l < product_.k; ++l) expected += product_.a(row, l) * product_.b(column, l);
  const size_t index = product_.IndexOf(row, column);
  const size_t size = SizeOf(c_.type());
  ASSIGN_OR_RETURN(const std::vector<std::byte> bytes,
                   Download(c_.bytes().subspan(index * size, size), stream_));
  const double actual = Decode(bytes.data(), c_.type());
  // Written so that a NaN is never close.
  if (std::abs(actual - expected) <= 2 * AllowedError()) return absl::OkStatus();
  return WrongElement(index, actual, expected);
}

}  // namespace gpugate
