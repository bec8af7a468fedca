// One core's arithmetic and memory. They show when it is the host that has changed.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_format.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/libraries/shared_library.h"

namespace gpugate {
namespace {

// Declared here, because OpenBLAS is opened lazily and its header is no build dependency.
struct BlasApi {
  static constexpr int kRowMajor = 101;
  static constexpr int kNoTranspose = 111;
  using Dgemm = void(int layout, int transpose_a, int transpose_b, int m, int n, int k,
                     double alpha, const double* a, int lda, const double* b, int ldb, double beta,
                     double* c, int ldc);

  SharedLibrary library;
  Dgemm* dgemm = library.Find<Dgemm>("cblas_dgemm");
};

std::vector<double> RandomDoubles(size_t count, uint64_t seed) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = RandomFloat(seed, i, 24);
  return values;
}

std::vector<double> Times(const std::vector<double>& matrix, const std::vector<double>& x) {
  std::vector<double> product(x.size());
  for (size_t i = 0; i < matrix.size(); ++i) product[i / x.size()] += matrix[i] * x[i % x.size()];
  return product;
}

absl::StatusOr<const BlasApi*> LoadBlas() {
  // More threads would measure the CPU quota and the neighbours. OpenBLAS reads this as it loads.
  setenv("OPENBLAS_NUM_THREADS", "1", /*replace=*/1);
  return LoadOnce<BlasApi>({"libopenblas.so.0"});
}

template <int kSize, int kSamples>
absl::StatusOr<Samples> Gemm(Harness& harness) {
  ASSIGN_OR_RETURN(const BlasApi* blas, LoadBlas());
  std::vector<double> c(size_t{kSize} * kSize);
  const std::vector<double> a = RandomDoubles(c.size(), harness.seed());
  const std::vector<double> b = RandomDoubles(c.size(), harness.seed() + 1);
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = kSamples / 5,
      .samples = kSamples,
      .work = 2 * std::pow(kSize, 3),
      .output = {.bytes = std::as_writable_bytes(std::span(c)),
                 .element = ElementType::kFp64,
                 .on_host = true},
      .call =
          [&] {
            blas->dgemm(BlasApi::kRowMajor, BlasApi::kNoTranspose, BlasApi::kNoTranspose, kSize,
                        kSize, kSize, 1, a.data(), kSize, b.data(), kSize, 0, c.data(), kSize);
            return absl::OkStatus();
          },
      // For a random x, Cx must equal A(Bx).
      .verify = [&]() -> absl::Status {
        const std::vector<double> x = RandomDoubles(kSize, harness.seed() + 2);
        const std::vector<double> actual = Times(c, x);
        const std::vector<double> expected = Times(a, Times(b, x));
        for (int row = 0; row < kSize; ++row) {
          if (std::abs(actual[row] - expected[row]) < 1e-9) continue;
          return WrongResult(absl::StrFormat("the checksum of row %d is %.15g, not %.15g", row,
                                             actual[row], expected[row]));
        }
        return absl::OkStatus();
      },
  });
}

constexpr size_t kCopiedOnHost = 64 * kMiB;

absl::StatusOr<Samples> Copy(Harness& harness) {
  const RandomArray values = ValuesForHost(harness.seed());
  ASSIGN_OR_RETURN(std::byte* const memory, harness.GetPageableScratch(2 * kCopiedOnHost));
  const std::span in(reinterpret_cast<float*>(memory), kCopiedOnHost / sizeof(float));
  const std::span out(reinterpret_cast<float*>(memory + kCopiedOnHost), in.size());
  FillOnHost(in, values);
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 1,
      .samples = 3,
      .work = 2 * kCopiedOnHost,
      .output = OutputOnHost(out),
      .call =
          [&] {
            std::memcpy(out.data(), in.data(), kCopiedOnHost);
            return absl::OkStatus();
          },
      .verify = [&] { return VerifyOnHost(out, values); },
  });
}

}  // namespace

std::vector<Benchmark> HostBenchmarks() {
  return {
      {.name = "offload/fp64/cpu",
       .description = "What offloading is up against: a product of order 1250 on one core",
       .unit = "FLOP/s",
       .noise = kCoreBound,
       .scope = Scope::kHost,
       .run = Gemm<1250, 2>},
      {.name = "host/gemm/fp64",
       .description = "OpenBLAS product of matrices of order 512, on one core",
       .unit = "FLOP/s",
       .noise = kHostBound,
       .scope = Scope::kHost,
       .preload = [](Harness& /*harness*/) { LoadBlas().IgnoreError(); },
       .run = Gemm<512, 7>},
      {.name = "host/memory/copy",
       .description = "Copy 64 MiB on one core; bytes read plus written",
       .unit = "B/s",
       .noise = kHostBound,
       .scope = Scope::kHost,
       .preload =
           [](Harness& harness) { harness.GetPageableScratch(2 * kCopiedOnHost).IgnoreError(); },
       .run = Copy},
  };
}

}  // namespace gpugate
