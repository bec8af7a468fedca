#include <cstdint>

#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/gemm.h"
#include "kernels/benchmarks/latency_kernels.h"
#include "kernels/cuda/lanes.h"
#include "kernels/data/random_data.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

constexpr size_t kStreams = 4;
constexpr size_t kKernelsPerStream = 2;
constexpr size_t kKernels = kStreams * kKernelsPerStream;
// About a millisecond, which dwarfs the jitter of forking and joining the streams.
constexpr int kSteps = 80'000;

// The start is never zero, because xorshift maps zero to zero.
uint32_t StartOf(uint64_t seed, size_t kernel) { return (seed + (2 * kernel)) | 1U; }

absl::Status Verify(uint64_t seed, std::span<uint32_t> out, cudaStream_t stream) {
  ASSIGN_OR_RETURN(const std::vector<uint32_t> actual, Download(out, stream));
  for (size_t kernel = 0; kernel < kKernels; ++kernel) {
    const uint32_t expected = Churn(StartOf(seed, kernel), kSteps);
    if (actual[kernel] != expected) return WrongElement(kernel, actual[kernel], expected);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> Overlap(Harness& harness) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t trunk = device->stream();
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<uint32_t>::Allocate(kKernels));
  ASSIGN_OR_RETURN(const Lanes lanes, Lanes::Create(kStreams, trunk));
  // Stream by stream, so that streams which share a hardware queue hold each other up.
  const auto fill = [&](size_t lane, cudaStream_t stream) -> absl::Status {
    for (size_t i = lane * kKernelsPerStream; i < (lane + 1) * kKernelsPerStream; ++i) {
      RETURN_IF_CUDA_ERROR(LaunchChurn(StartOf(harness.seed(), i), kSteps, out.data() + i, stream));
    }
    return absl::OkStatus();
  };
  return harness.Measure({
      .warm_ups = 1,
      .samples = 5,
      .output = {.bytes = out.bytes()},
      .call = [&] { return lanes.Run(fill); },
      .verify = [&] { return Verify(harness.seed(), out.span(), trunk); },
  });
}

// Runs many products that share A, spread over the streams. Their outputs side by side form one
// larger product, which is verified as a whole.
absl::StatusOr<Samples> Products(Harness& harness, const Product& each, size_t streams) {
  constexpr size_t kProducts = 16;
  RETURN_IF_ERROR(harness.Require(each.input == ElementType::kBf16 ? 80 : 70));
  const Product all = MatrixProduct(each.m, kProducts * each.n, each.k, each.input, each.rounding);
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, all));
  ASSIGN_OR_RETURN(const Lanes lanes, Lanes::Create(streams, problem.stream()));
  std::vector<Matmul> matmuls;  // Streams must not share a workspace.
  while (matmuls.size() < streams) {
    ASSIGN_OR_RETURN(Matmul matmul, Matmul::Plan(MatmulFor(each)));
    matmuls.push_back(std::move(matmul));
  }
  const auto fill = [&](size_t lane, cudaStream_t stream) -> absl::Status {
    const auto part = [](const Tensor& tensor, size_t i) {
      return tensor.data() + (tensor.bytes().size() / kProducts * i);
    };
    for (size_t i = lane; i < kProducts; i += streams) {
      RETURN_IF_ERROR(matmuls[lane].Enqueue(problem.a().data(), part(problem.b(), i),
                                            part(problem.c(), i), stream));
    }
    return absl::OkStatus();
  };
  return harness.Measure(problem.WithChecks({
      .queue_ahead = true,
      .is_hot = true,
      .work = all.Operations(),
      .call = [&] { return lanes.Run(fill); },
  }));
}

// Each takes about as long as the other on a recent GPU.
absl::StatusOr<Samples> CopyBesideProduct(Harness& harness) {
  constexpr size_t kBytes = 64 * kMiB;
  const Product product = MatrixProduct(4096, 4096, 2048, ElementType::kFp32, kFp32Rounding);
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, product));
  ASSIGN_OR_RETURN(const Matmul matmul, Matmul::Plan(MatmulFor(product)));
  cudaStream_t trunk = problem.stream();
  const RandomArray values = ValuesForHost(harness.seed());
  ASSIGN_OR_RETURN(std::byte* const pinned, harness.GetPinnedScratch(kBytes));
  const std::span in(reinterpret_cast<float*>(pinned), kBytes / sizeof(float));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<float>::Allocate(in.size()));
  FillOnHost(in, values);
  ASSIGN_OR_RETURN(const Lanes lanes, Lanes::Create(2, trunk));
  const auto fill = [&](size_t lane, cudaStream_t stream) {
    return lane == 0
               ? EnqueueCopy(out.data(), in.data(), kBytes, stream)
               : matmul.Enqueue(problem.a().data(), problem.b().data(), problem.c().data(), stream);
  };
  TimedOperation operation = problem.WithVerifier({.call = [&] { return lanes.Run(fill); }});
  operation.verify = [&]() -> absl::Status {
    RETURN_IF_ERROR(VerifyOnDevice(out.span(), values, trunk));
    return problem.Verify();
  };
  return harness.Measure(operation);
}

Benchmark OnStreams(std::string name, std::string description, const Product& each,
                    size_t streams) {
  return {.name = std::move(name),
          .description = std::move(description),
          .unit = "FLOP/s",
          .noise = kGpuBoundTime,
          .component = "cublas",
          .ceiling = each.input == ElementType::kFp32 ? Ceiling::kFp32 : Ceiling::kTensor16,
          .run = [=](Harness& harness) { return Products(harness, each, streams); }};
}

}  // namespace

std::vector<Benchmark> StreamBenchmarks() {
  const Product fp32 = MatrixProduct(1000, 1000, 1000, ElementType::kFp32, kFp32Rounding);
  const Product bf16 = MatrixProduct(2048, 1024, 4096, ElementType::kBf16, kBf16Rounding);
  return {
      {.name = "streams/4",
       .description = "Two small kernels on each of four streams, which should overlap",
       .unit = "s",
       .noise = kGpuBoundTime,
       .allows_preloading = true,
       .run = Overlap},
      OnStreams("streams/gemm/one", "16 fp32 products of order 1000 on one stream", fp32, 1),
      OnStreams("streams/gemm/two", "The same on two streams", fp32, 2),
      OnStreams("streams/gemm/bf16", "16 bf16 products on four streams", bf16, 4),
      {.name = "streams/copy",
       .description = "Copy 64 MiB to the GPU while it multiplies",
       .unit = "s",
       .noise = kHostBound,
       .scope = Scope::kEachGpuInTurn,
       .component = "cublas",
       .run = CopyBesideProduct},
  };
}

}  // namespace gpugate
