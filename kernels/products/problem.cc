#include "kernels/products/problem.h"

#include <cmath>
#include <random>
#include <vector>

#include "kernels/data/random_data.h"
#include "kernels/data/random_kernels.h"

namespace gpugate {
namespace {

constexpr int kElementsCheckedOnHost = 4;

void ChooseValues(Factor& factor, RandomArray values) {
  values.two_of_four = factor.values.two_of_four;
  factor.values = values;
}

}  // namespace

absl::StatusOr<Problem> Problem::Create(Harness& harness, const Product& product,
                                        uint64_t variant) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  const uint64_t seed = kFixedSeed + (4 * variant);
  Problem problem;
  Product& own = problem.product_ = product;
  ChooseValues(own.a, ValuesFor(product.input, seed));
  ChooseValues(own.b, ValuesFor(product.input, seed + 1));
  own.bias = ValuesFor(product.output, seed + 3);
  // No checksum passes through a GELU, so the rows repeat, and a sample has every element's value.
  if (product.epilogue == Epilogue::kBiasAndGelu) {
    own.a.values.period = uint64_t{kSampledRows} * own.a.length;
    own.b.values.period = uint64_t{kSampledColumns} * own.b.length;
    own.bias.period = kSampledRows;
  }
  problem.fresh_seed_ = harness.seed();
  problem.stream_ = device->stream();
  ASSIGN_OR_RETURN(problem.a_, Tensor::Allocate(product.input, product.a.stored));
  ASSIGN_OR_RETURN(problem.b_, Tensor::Allocate(product.input, product.b.stored));
  ASSIGN_OR_RETURN(problem.c_, Tensor::Allocate(product.output, size_t{product.m} * product.n));
  ASSIGN_OR_RETURN(
      problem.bias_,
      Tensor::Allocate(product.output, product.epilogue == Epilogue::kNone ? 0 : product.m));
  RETURN_IF_ERROR(problem.Fill());
  return problem;
}

absl::Status Problem::Fill() const {
  RETURN_IF_CUDA_ERROR(LaunchFill(a_.view(), product_.a.values, stream_));
  RETURN_IF_CUDA_ERROR(LaunchFill(b_.view(), product_.b.values, stream_));
  return CudaStatus(LaunchFill(bias_.view(), product_.bias, stream_), "making the inputs");
}

TimedOperation Problem::WithChecks(TimedOperation operation) {
  operation.error = [this] { return Error(); };
  return WithVerifier(std::move(operation));
}

TimedOperation Problem::WithVerifier(TimedOperation operation) {
  operation.output = output();
  operation.verify = [this] { return Verify(); };
  // A Fourier transform has no whole factors.
  if (product_.a.form != Factor::Form::kFourier)
    operation.make_exact = [this] { return MakeExact(); };
  return operation;
}

// Every type holds the whole numbers up to 256. The factors are so sparse that each sum, and each
// part of one, keeps ten standard deviations inside those. A GELU leaves those above 8 as they are.
absl::Status Problem::MakeExact() {
  const bool has_gelu = product_.epilogue == Epilogue::kBiasAndGelu;
  const float density = (has_gelu ? 12.0F : 24.0F) / std::sqrt(static_cast<float>(product_.terms));
  ChooseValues(product_.a, {.seed = fresh_seed_, .scale = 1 / product_.scale, .density = density});
  ChooseValues(product_.b, {.seed = fresh_seed_ + 1, .density = density});
  product_.bias = {.seed = fresh_seed_ + 3, .offset = has_gelu ? 130.0F : 0.0F, .density = 1};
  product_.rounding = 0;
  return Fill();
}

absl::Status Problem::Verify() const {
  RETURN_IF_ERROR(VerifyEveryElement());
  std::mt19937_64 random(fresh_seed_);
  for (int i = 0; i < kElementsCheckedOnHost; ++i) {
    const unsigned row = random() % product_.m;
    RETURN_IF_ERROR(VerifyElement(row, random() % product_.n));
  }
  return absl::OkStatus();
}

absl::Status Problem::VerifyEveryElement() const {
  if (product_.a.values.period != 0) {
    ASSIGN_OR_RETURN(const auto sample, TakeSample());
    return VerifyWithKernel("element", stream_, [&](Mismatches* found) {
      return LaunchCompareWithSample(product_, c_.view(), 2 * AllowedError(), sample.data(), found,
                                     stream_);
    });
  }
  ASSIGN_OR_RETURN(const auto scratch, DeviceBuffer<double>::Allocate(product_.k + 1));
  return VerifyWithKernel("the checksum of column", stream_, [&](Mismatches* found) {
    return LaunchColumnChecksums(product_, c_.view(), AllowedError() * std::sqrt(product_.m),
                                 scratch.data(), found, stream_);
  });
}

absl::StatusOr<DeviceBuffer<SampledElement>> Problem::TakeSample() const {
  ASSIGN_OR_RETURN(auto sample,
                   DeviceBuffer<SampledElement>::Allocate(size_t{kSampledRows} * kSampledColumns));
  RETURN_IF_CUDA_ERROR(LaunchSample(product_, c_.view(), sample.data(), stream_));
  return sample;
}

absl::StatusOr<double> Problem::Error() const {
  ASSIGN_OR_RETURN(const auto on_device, TakeSample());
  ASSIGN_OR_RETURN(const std::vector<SampledElement> sample, Download(on_device.span(), stream_));
  double errors = 0;
  double sizes = 0;
  for (const auto& [actual, expected] : sample) {
    errors += (actual - expected) * (actual - expected);
    sizes += expected * expected;
  }
  return std::sqrt(errors / sizes);
}

double Problem::AllowedError() const {
  const double typical_element = product_.scale * std::sqrt(product_.terms) / 3;
  return product_.rounding * typical_element;
}

absl::Status Problem::VerifyElement(unsigned row, unsigned column) const {
  double sum = 0;
  for (unsigned l = 0; l < product_.k; ++l) sum += product_.a(row, l) * product_.b(column, l);
  const double expected = product_.Finish(row, sum);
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
