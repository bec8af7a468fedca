// What an application pays once. Each gives one sample a process.

#include <optional>

#include "kernels/benchmarks/gemm_problem.h"
#include "kernels/catalogue.h"
#include "kernels/data/random_data.h"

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
      .output = {.bytes = std::as_writable_bytes(std::span(out)), .on_host = true},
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
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(const GemmProblem problem,
                   GemmProblem::Create(Precision::kFp32, 256, harness.seed(), device->stream()));
  // Out here, so that tearing it down is not timed.
  std::optional<Matmul> matmul;
  return harness.Measure({
      .timer = Timer::kHostClock,
      .warm_ups = 0,
      .samples = 1,
      .output = problem.output(),
      .call = [&]() -> absl::Status {
        ASSIGN_OR_RETURN(Matmul planned, Matmul::Plan(problem.matmul_options()));
        RETURN_IF_ERROR(problem.Enqueue(matmul.emplace(std::move(planned))));
        return CudaStatus(cudaStreamSynchronize(device->stream()), "the first product");
      },
      .verify = [&] { return problem.Verify(); },
  });
}

}  // namespace

std::vector<Benchmark> StartupBenchmarks() {
  return {
      {.name = "startup/context",
       .description = "From loading the driver to the first kernel's result",
       .unit = "s",
       .noise = kHostBound,
       .scope = Scope::kEachGpuInTurn,
       .run = Context},
      {.name = "startup/cublas",
       .description = "From loading cuBLASLt to its first product",
       .unit = "s",
       .noise = kHostBound,
       .scope = Scope::kEachGpuInTurn,
       .component = "cublas",
       .run = Cublas},
  };
}

}  // namespace gpugate
