// Whether it pays to hand one product to the GPU: copy a matrix in, multiply, and copy that out.

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/gemm.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

enum Phase { kCopyIn, kMultiply, kCopyOut };

// Goes through every phase, and times those from `first` to `last` on the host's clock.
absl::StatusOr<Samples> Offload(Harness& harness, Phase first, Phase last) {
  unsigned order = 10000;
  ASSIGN_OR_RETURN(const size_t divisor, harness.DivisorToFit(3 * sizeof(double) * order * order));
  order /= divisor;
  if (divisor > 1) harness.NoteSmallerSize(absl::StrCat(order));
  const Product product = MatrixProduct(order, order, order, ElementType::kFp64, kFp64Rounding);
  ASSIGN_OR_RETURN(const Matmul matmul, Matmul::Plan(MatmulFor(product)));
  ASSIGN_OR_RETURN(const Problem problem, Problem::Create(harness, product));
  cudaStream_t stream = problem.stream();
  const size_t bytes = problem.a().bytes().size();
  ASSIGN_OR_RETURN(std::byte* const host, harness.GetPinnedScratch(bytes));

  const auto run = [&](int from, int to) -> absl::Status {
    for (int phase = from; phase <= to; ++phase) {
      if (phase == kMultiply) {
        RETURN_IF_ERROR(problem.Enqueue(matmul));
      } else {
        RETURN_IF_ERROR(phase == kCopyIn ? EnqueueCopy(problem.a().data(), host, bytes, stream)
                                         : EnqueueCopy(host, problem.c().data(), bytes, stream));
      }
    }
    return CudaStatus(cudaStreamSynchronize(stream), "offloading");
  };
  // The matrix is made on the GPU, moved to the host, and wiped where it was.
  RETURN_IF_ERROR(EnqueueCopy(host, problem.a().data(), bytes, stream));
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(problem.a().data(), kPoison, bytes, stream));
  const bool multiplies = first <= kMultiply && last >= kMultiply;
  if (multiplies) {
    RETURN_IF_ERROR(run(kMultiply, kMultiply));  // Loads the kernel.
  }
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 0,
      .samples = 1,
      .is_hot = multiplies,
      .leaves_gpu_idle = !multiplies,
      .work = first == last && first != kMultiply ? bytes : product.Operations(),
      .output = problem.output(),
      .prepare = [&] { return run(kCopyIn, first - 1); },
      .call = [&] { return run(first, last); },
      // What is verified is what reached the host.
      .redo = [&]() -> absl::Status {
        RETURN_IF_ERROR(run(last + 1, kCopyOut));
        return EnqueueCopy(problem.c().data(), host, bytes, stream);
      },
      .verify = [&] { return problem.Verify(); },
  });
}

Benchmark Phases(std::string_view suffix, std::string description, Phase first, Phase last) {
  const bool on_gpu = first == kMultiply;
  return {.name = absl::StrCat("offload/fp64/10000", suffix),
          .description = std::move(description),
          .unit = first == last && !on_gpu ? "B/s" : "FLOP/s",
          .noise = on_gpu ? kGpuBoundTime : kHostBound,
          .scope = Scope::kEachGpuInTurn,
          .component = "cublas",
          .ceiling = on_gpu ? Ceiling::kTensorFp64 : Ceiling::kNone,
          .run = [=](Harness& harness) { return Offload(harness, first, last); }};
}

}  // namespace

std::vector<Benchmark> OffloadBenchmarks() {
  return {
      Phases("", "Copy a pinned matrix in, multiply, and copy the product out", kCopyIn, kCopyOut),
      Phases("/copy_in", "Its first phase", kCopyIn, kCopyIn),
      Phases("/multiply", "Its second phase", kMultiply, kMultiply),
      Phases("/copy_out", "Its third phase", kCopyOut, kCopyOut)};
}

}  // namespace gpugate
