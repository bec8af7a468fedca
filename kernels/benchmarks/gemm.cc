#include "kernels/benchmarks/gemm.h"

#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

using enum ElementType;

struct Precision {
  std::string_view name;
  ElementType input;
  ElementType output;
  double rounding;
  int architecture;  // The first compute capability that supports the type.
  Ceiling ceiling;
  unsigned square;  // The order at which a product takes a few milliseconds at most.

  bool IsSlow() const { return ceiling == Ceiling::kTensorFp64 || ceiling == Ceiling::kFp32; }
};

constexpr std::array<Precision, 7> kPrecisions = {{
    {"fp64", kFp64, kFp64, kFp64Rounding, 70, Ceiling::kTensorFp64, 4096},
    {"fp32", kFp32, kFp32, kFp32Rounding, 70, Ceiling::kFp32, 4096},
    {"tf32", kFp32, kFp32, kTf32Rounding, 80, Ceiling::kTensorTf32, 4096},
    {"fp16", kFp16, kFp16, kFp16Rounding, 70, Ceiling::kTensor16, 8192},
    {"bf16", kBf16, kBf16, kBf16Rounding, 80, Ceiling::kTensor16, 8192},
    {"fp8", kFp8, kBf16, kBf16Rounding, 89, Ceiling::kTensor8, 8192},
    {"int8", kInt8, kInt32, 0, 75, Ceiling::kTensor8, 8192},
}};

struct Shape {
  unsigned m, n, k;
  std::string_view use;

  std::string Name() const {
    return IsSquare() ? absl::StrCat(m) : absl::StrCat(m, "x", n, "x", k);
  }
  bool IsSquare() const { return m == n && n == k; }
  bool IsSkinny() const { return n < 64; }
};

Product ProductOf(const Precision& precision, const Shape& shape) {
  Product product = MatrixProduct(shape.m, shape.n, shape.k, precision.input, precision.rounding);
  product.output = precision.output;
  // cuBLASLt may split the sums of a skinny product, and round each part to the output's type.
  if (shape.IsSkinny() && SizeOf(product.output) == 2) product.rounding *= 3;
  return product;
}

absl::StatusOr<Samples> Measure(Harness& harness, const Precision& precision, Shape shape) {
  RETURN_IF_ERROR(harness.Require(precision.architecture));
  const size_t bytes = size_t{shape.m} * (shape.k + shape.n) * SizeOf(precision.output);
  ASSIGN_OR_RETURN(const size_t divisor, harness.DivisorToFit(bytes));
  shape.m /= divisor;
  if (divisor > 1) harness.NoteSmallerSize(shape.Name());
  const Product product = ProductOf(precision, shape);
  // In the slow types, ten samples of the largest products would take a tenth of a second, which is
  // too long for one burst. Their square ones hardly vary.
  int samples = 10;
  if (precision.IsSlow() && !shape.IsSkinny()) samples = product.Operations() > 2e11 ? 3 : 5;
  return MeasureRate<Matmul>(harness, product, MatmulFor(product), {.samples = samples});
}

// cuBLASLt loads a type's kernels when it first plans a product in it.
void Preload(Harness& harness, const Product& product) {
  harness.InBackground([options = MatmulFor(product)] { Matmul::Plan(options).IgnoreError(); });
}

}  // namespace

std::vector<Benchmark> GemmBenchmarks() {
  std::vector<Benchmark> benchmarks;
  for (const Precision& precision : kPrecisions) {
    const unsigned square = precision.square;
    for (const Shape& shape : {Shape{square, square, square, "of square matrices"},
                               Shape{28672, 16, 8192, "as in decoding 16 sequences"},
                               Shape{14336, 4096, 4096, "as in a language model's up-projection"},
                               Shape{4096, 4096, 14336, "as in its down-projection"}}) {
      benchmarks.push_back(
          {.name = absl::StrCat("gemm/", precision.name, "/", shape.Name()),
           .description = absl::StrCat("cuBLASLt product in ", precision.name, ", ", shape.use),
           .unit = "FLOP/s",
           .noise = shape.IsSkinny() ? kSteppingRate : kGpuBoundRate,
           .component = "cublas",
           .revision = shape.IsSquare() ? 1 : 2,
           // Memory bounds a skinny product, not arithmetic.
           .ceiling = shape.IsSkinny() ? Ceiling::kNone : precision.ceiling,
           // NCCL's start has cost a tensor-core product 3%.
           .allows_preloading = shape.IsSquare() && precision.IsSlow(),
           .run = [=](Harness& harness) { return Measure(harness, precision, shape); }});
      if (shape.IsSquare() && precision.name != "fp32")  // startup/cublas has loaded that.
        benchmarks.back().preload = [=](Harness& harness) {
          Preload(harness, ProductOf(precision, shape));
        };
    }
  }
  return benchmarks;
}

}  // namespace gpugate
