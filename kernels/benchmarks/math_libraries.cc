// cuFFT, cuSPARSELt and cuTENSOR.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/libraries/cufft.h"
#include "kernels/libraries/cusparselt.h"
#include "kernels/libraries/cutensor.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

using enum ElementType;

Product FourierProduct(const Fourier::Options& options) {
  const unsigned reals = 2 * options.points;
  Product product = MatrixProduct(reals, options.batch, reals, options.fp64 ? kFp64 : kFp32,
                                  options.fp64 ? kFp64Rounding : kFp32Rounding);
  product.a = {.form = Factor::Form::kFourier, .length = reals};
  return product;
}

Benchmark Fft(int points, bool fp64) {
  const Fourier::Options options = {
      .points = points, .batch = (fp64 ? 1 << 24 : 1 << 25) / points, .fp64 = fp64};
  const Product product = FourierProduct(options);
  return {.name = absl::StrCat(fp64 ? "fft/fp64/" : "fft/fp32/", points),
          .description = "cuFFT, complex transforms over 256 MiB; bytes read plus written",
          .unit = "B/s",
          .noise = kGpuBoundRate,
          .component = "cufft",
          .revision = 2,
          .ceiling = Ceiling::kMemory,
          .run = [=](Harness& harness) {
            return MeasureRate<Fourier>(harness, product, options,
                                        {.bytes = 2 * product.b.stored * SizeOf(product.input)});
          }};
}

absl::StatusOr<Samples> FirstFft(Harness& harness) {
  const Fourier::Options options = {.points = 256, .batch = 16};
  return MeasureFirstCall<Fourier>(harness, FourierProduct(options), options);
}

absl::StatusOr<Samples> Sparse(Harness& harness, int size, bool first) {
  RETURN_IF_ERROR(harness.Require(80));
  Product product = MatrixProduct(size, size, size, kFp16, kFp16Rounding);
  product.a.values.two_of_four = true;
  product.row_major = true;
  product.terms /= 2;
  return first ? MeasureFirstCall<SparseMatmul>(harness, product, {.size = size})
               : MeasureRate<SparseMatmul>(harness, product, {.size = size});
}

absl::StatusOr<Samples> Contract(Harness& harness, unsigned extent, bool first) {
  const unsigned order = extent * extent;
  Product product = MatrixProduct(order, order, order, kFp32, kFp32Rounding);
  product.b.form = Factor::Form::kSwappedModes;
  product.b.side = extent;
  return first ? MeasureFirstCall<Contraction>(harness, product, {.extent = extent})
               : MeasureRate<Contraction>(harness, product, {.extent = extent});
}

}  // namespace

std::vector<Benchmark> MathLibraryBenchmarks() {
  return {
      FirstCallBenchmark("startup/cufft", "From loading cuFFT to its first transform", "cufft",
                         FirstFft),
      Fft(4096, /*fp64=*/false),
      Fft(1000, /*fp64=*/false),
      Fft(1024, /*fp64=*/true),
      FirstCallBenchmark("startup/cusparselt", "From loading cuSPARSELt to its first product",
                         "cusparselt",
                         [](Harness& harness) { return Sparse(harness, 512, /*first=*/true); }),
      {.name = "sparse/fp16/8192",
       .description = "cuSPARSELt product with a 2:4 matrix; its zeros do not count",
       .unit = "FLOP/s",
       .noise = kGpuBoundRate,
       .component = "cusparselt",
       .revision = 2,
       .ceiling = Ceiling::kTensor16,
       .run = [](Harness& harness) { return Sparse(harness, 8192, /*first=*/false); }},
      FirstCallBenchmark("startup/cutensor", "From loading cuTENSOR to its first contraction",
                         "cutensor",
                         [](Harness& harness) { return Contract(harness, 16, /*first=*/true); }),
      {.name = "contraction/fp32/64",
       .description = "cuTENSOR, two of four modes of 64, stored in opposite orders",
       .unit = "FLOP/s",
       .noise = kGpuBoundRate,
       .component = "cutensor",
       .ceiling = Ceiling::kFp32,
       .run = [](Harness& harness) { return Contract(harness, 64, /*first=*/false); }},
  };
}

}  // namespace gpugate
