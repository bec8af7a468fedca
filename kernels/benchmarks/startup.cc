#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/gemm.h"
#include "kernels/data/random_data.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

absl::StatusOr<Samples> Context(Harness& harness) {
  if (harness.device_is_open()) {
    return absl::FailedPreconditionError("this must be the first benchmark of its process");
  }
  const RandomArray values = {.seed = harness.seed()};
  std::vector<float> out(256);
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 0,
      .samples = 1,
      .output = OutputOnHost(out),
      .call = [&]() -> absl::Status {
        ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
        ASSIGN_OR_RETURN(const auto filled, RandomOnDevice(out.size(), values, device->stream()));
        RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(out.data(), filled.data(), filled.bytes().size(),
                                             cudaMemcpyDeviceToHost, device->stream()));
        return CudaStatus(cudaStreamSynchronize(device->stream()), "the first kernel");
      },
      .verify = [&] { return VerifyOnHost(out, values); },
  });
}

absl::StatusOr<Samples> Cublas(Harness& harness) {
  const Product product = MatrixProduct(256, 256, 256, ElementType::kFp32, kFp32Rounding);
  return MeasureFirstCall<Matmul>(harness, product, MatmulFor(product));
}

}  // namespace

std::vector<Benchmark> StartupBenchmarks() {
  return {
      FirstCallBenchmark("startup/context", "From loading the driver to the first kernel's result",
                         "", Context, kStartUp),
      FirstCallBenchmark("startup/cublas", "From loading cuBLASLt to its first product", "cublas",
                         Cublas, kStartUp)};
}

}  // namespace gpugate
