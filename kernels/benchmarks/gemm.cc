#include <cmath>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/gemm_problem.h"
#include "kernels/catalogue.h"
#include "kernels/outcomes.h"

namespace gpugate {
namespace {

absl::StatusOr<Samples> Measure(Harness& harness, Precision precision, int size) {
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  if (precision != Precision::kFp32 && device->compute_capability_major() < 8) {
    return Skipped("this type needs compute capability 8.0");
  }
  ASSIGN_OR_RETURN(const GemmProblem problem,
                   GemmProblem::Create(precision, size, harness.seed(), device->stream()));
  ASSIGN_OR_RETURN(const Matmul matmul, Matmul::Plan(problem.matmul_options()));
  // A short burst: once the power limit bites, the rate follows the cooling, not the software.
  return harness.Measure({
      .work = 2 * std::pow(size, 3),
      .output = problem.output(),
      .call = [&] { return problem.Enqueue(matmul); },
      .verify = [&] { return problem.Verify(); },
  });
}

Benchmark Gemm(std::string_view type, Precision precision, int size) {
  return {.name = absl::StrCat("gemm/", type, "/", size),
          .description = absl::StrCat("cuBLASLt product of square ", type, " matrices"),
          .unit = "FLOP/s",
          .noise = kGpuBoundRate,
          .component = "cublas",
          .run = [=](Harness& harness) { return Measure(harness, precision, size); }};
}

}  // namespace

std::vector<Benchmark> GemmBenchmarks() {
  return {Gemm("fp32", Precision::kFp32, 4096), Gemm("tf32", Precision::kTf32, 4096),
          Gemm("bf16", Precision::kBf16, 8192)};
}

}  // namespace gpugate
