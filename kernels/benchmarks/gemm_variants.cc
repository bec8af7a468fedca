// cuBLASLt off its plain, aligned products, where its heuristics change the most between releases.

#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/gemm.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

Product Bf16Product(unsigned m, unsigned n, unsigned k) {
  return MatrixProduct(m, n, k, ElementType::kBf16, kBf16Rounding);
}

Product UpProjection(ElementType input, Epilogue epilogue, float scale) {
  Product product = Bf16Product(14336, 4096, 4096);
  product.input = input;
  product.epilogue = epilogue;
  product.scale = scale;
  // A kernel that does not fuse the epilogue rounds twice.
  product.rounding *= 2;
  return product;
}

Product WithGaps(Product product, unsigned gap) {
  product.a = {.length = product.k + gap, .stored = size_t{product.m} * (product.k + gap)};
  product.b = {.length = product.k + gap, .stored = size_t{product.n} * (product.k + gap)};
  return product;
}

Benchmark Variant(std::string name, std::string description, const Product& product,
                  const Matmul::Options& options) {
  const bool is_fp8 = product.input == ElementType::kFp8;
  return {.name = std::move(name),
          .description = "cuBLASLt, " + std::move(description),
          .unit = "FLOP/s",
          .noise = kGpuBoundRate,
          .component = "cublas",
          .ceiling = is_fp8 ? Ceiling::kTensor8 : Ceiling::kTensor16,
          .run = [=](Harness& harness) -> absl::StatusOr<Samples> {
            RETURN_IF_ERROR(harness.Require(is_fp8 ? 89 : 80));
            return MeasureRate<Matmul>(harness, product, options);
          }};
}

Benchmark Variant(std::string name, std::string description, const Product& product) {
  return Variant(std::move(name), std::move(description), product, MatmulFor(product));
}

// It is verified as one product, whose second factor has a block for each of the batch.
Benchmark Batched() {
  constexpr unsigned kBatch = 16;
  const Product each = Bf16Product(2048, 1024, 1024);
  Product all = Bf16Product(each.m, kBatch * each.n, kBatch * each.k);
  all.terms = each.k;
  all.b = {.form = Factor::Form::kBlockDiagonal,
           .length = each.k,
           .side = each.n,
           .stored = kBatch * each.b.stored};
  Matmul::Options options = MatmulFor(each);
  options.batch = kBatch;
  options.a_stride = all.k;
  return Variant("gemm/bf16/batched", "16 products of 2048x1024x1024 in one call", all, options);
}

}  // namespace

std::vector<Benchmark> GemmVariantBenchmarks() {
  return {
      Variant("gemm/bf16/bias", "the up-projection with a bias",
              UpProjection(ElementType::kBf16, Epilogue::kBias, 1)),
      // The scale brings the sums to where a GELU bends.
      Variant("gemm/bf16/bias_gelu", "the up-projection with a bias and a GELU",
              UpProjection(ElementType::kBf16, Epilogue::kBiasAndGelu, 0.0625)),
      Variant("gemm/fp8/scaled_bias", "the up-projection with a scale for each factor, and a bias",
              UpProjection(ElementType::kFp8, Epilogue::kBias, 0.5)),
      Batched(),
      Variant("gemm/bf16/odd", "4099x2051x4093, in which nothing is aligned",
              Bf16Product(4099, 2051, 4093)),
      Variant("gemm/bf16/strided", "5000x3000x4104, with gaps between the factors' columns",
              WithGaps(Bf16Product(5000, 3000, 4104), 24)),
  };
}

}  // namespace gpugate
