// The kernels of kernels/portable: as gpugate was built, and through the stack's own compilers.

#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/attention_reference_kernel.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/data/random_data.h"
#include "kernels/portable/program.h"
#include "kernels/portable/shapes.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

using Compiler = Program::Compiler;

// A kernel's inputs, and how to check its output.
struct Job {
  Program::Launch launch;
  double operations = 0;
  int samples = 10;
  Output output;
  std::function<absl::Status()> verify;
};

// The tensors last as long as the call.
using Timing = absl::FunctionRef<absl::StatusOr<Samples>(const Job&)>;

absl::StatusOr<Samples> WithGemm(Harness& harness, cudaStream_t /*stream*/, Timing time) {
  using Shape = GemmShape;
  const Product product =
      MatrixProduct(Shape::kSize, Shape::kSize, Shape::kSize, ElementType::kFp16, kFp16Rounding);
  ASSIGN_OR_RETURN(const Problem problem, Problem::Create(harness, product));
  return time(
      {.launch = {.blocks = {Shape::kSize / Shape::kColumns, Shape::kSize / Shape::kRows},
                  .threads = Shape::kThreads,
                  .shared_bytes = Shape::kSharedBytes,
                  .arguments = {problem.a().data(), problem.b().data(), problem.c().data()}},
       .operations = product.Operations(),
       .output = problem.output(),
       .verify = [&] { return problem.Verify(); }});
}

absl::StatusOr<Samples> WithAttention(Harness& harness, cudaStream_t stream, Timing time) {
  using Shape = AttentionShape;
  constexpr ElementType kType = ElementType::kFp16;
  constexpr size_t kCount = size_t{Shape::kHeads} * Shape::kLength * Shape::kWidth;
  RandomArray queries = ValuesFor(kType, harness.seed());
  queries.scale = 8;  // So that a few keys stand out, as in a trained model.
  queries.period = uint64_t{kDistinctQueries} * Shape::kWidth;
  const RandomArray keys = ValuesFor(kType, harness.seed() + 1);
  const RandomArray values = ValuesFor(kType, harness.seed() + 2);
  ASSIGN_OR_RETURN(const Tensor q, Tensor::Random(kType, kCount, queries, stream));
  ASSIGN_OR_RETURN(const Tensor k, Tensor::Random(kType, kCount, keys, stream));
  ASSIGN_OR_RETURN(const Tensor v, Tensor::Random(kType, kCount, values, stream));
  ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(kType, kCount));
  return time({.launch = {.blocks = {Shape::kLength / Shape::kQueries, Shape::kHeads},
                          .threads = Shape::kThreads,
                          .shared_bytes = Shape::kSharedBytes,
                          .arguments = {q.data(), k.data(), v.data(), out.data()}},
               .operations = 4.0 * kCount * Shape::kLength,
               .samples = 3,
               .output = OutputOf(out),
               .verify = [&] {
                 return VerifyWithKernel("element", stream, [&](Mismatches* found) {
                   return LaunchAttentionCheck(queries, keys, values, out.view(), found, stream);
                 });
               }});
}

absl::Status VerifyScalar(RandomArray bytes, std::span<double> out, cudaStream_t stream) {
  using Shape = ScalarShape;
  std::array<double, 256> ends = {};
  for (int step = 0; step < Shape::kSteps; ++step) {
    for (int i = 0; i < std::ssize(ends); ++i) ends[i] = std::fma(ends[i], Shape::kFactor, i - 128);
  }
  ASSIGN_OR_RETURN(const std::vector<double> actual, Download(out, stream));
  for (size_t i = 0; i < actual.size(); ++i) {
    double expected = 0;
    for (size_t byte = i * Shape::kBytes; byte < (i + 1) * Shape::kBytes; ++byte) {
      expected = std::fma(expected, 3.0, ends[static_cast<int>(bytes[byte]) + 128]);
    }
    if (actual[i] != expected) return WrongElement(i, actual[i], expected);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> WithScalar(Harness& harness, cudaStream_t stream, Timing time) {
  using Shape = ScalarShape;
  constexpr size_t kCount = size_t{Shape::kOutputs} * Shape::kBytes;
  const RandomArray bytes = ValuesFor(ElementType::kInt8, harness.seed());
  ASSIGN_OR_RETURN(const Tensor in, Tensor::Random(ElementType::kInt8, kCount, bytes, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<double>::Allocate(Shape::kOutputs));
  return time({.launch = {.blocks = {Shape::kOutputs / Shape::kThreads},
                          .threads = Shape::kThreads,
                          .arguments = {in.data(), out.data()}},
               .operations = 2.0 * kCount * Shape::kSteps,
               .output = {.bytes = out.bytes(), .element = ElementType::kFp64},
               .verify = [&] { return VerifyScalar(bytes, out.span(), stream); }});
}

struct Kernel {
  const char* name;
  const char* description;
  int revision;
  Ceiling ceiling;
  absl::StatusOr<Samples> (*with_job)(Harness&, cudaStream_t, Timing);
};

// In rising order of power, because the clock stays low for a while after attention.
constexpr std::array<Kernel, 3> kCompiledKernels = {{
    {"scalar", "An fp64 loop over single bytes", 1, Ceiling::kFp64, WithScalar},
    {"gemm", "Tensor-core product of fp16 matrices of order 4096", 2, Ceiling::kTensor16, WithGemm},
    {"attention", "Fused attention, 32 heads of 16384 by 128", 2, Ceiling::kTensor16,
     WithAttention},
}};

// Keeps what it compiled last, so that running a kernel after timing its compiler costs nothing.
absl::StatusOr<const Program*> Compile(Harness& harness, const std::string& name, Compiler compiler,
                                       bool afresh) {
  static auto& programs = *new std::map<std::pair<std::string, Compiler>, Program>;
  static uint64_t compilations = 0;
  if (afresh || !programs.contains({name, compiler})) {
    ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
    ASSIGN_OR_RETURN(const std::string image, Program::Image(name, compiler, device->architecture(),
                                                             harness.seed() + ++compilations));
    ASSIGN_OR_RETURN((programs[{name, compiler}]), Program::Load(image));
  }
  return &programs[{name, compiler}];
}

absl::StatusOr<Samples> TimeKernel(Harness& harness, const Kernel& kernel, Compiler compiler) {
  RETURN_IF_ERROR(harness.Require(80));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  ASSIGN_OR_RETURN(const Program* program, Compile(harness, kernel.name, compiler, false));
  return kernel.with_job(harness, device->stream(), [&](const Job& job) {
    return harness.Measure({
        .warm_ups = 1,
        .samples = job.samples,
        .is_hot = true,
        .work = job.operations,
        .output = job.output,
        .call = [&] { return program->Enqueue(job.launch, device->stream()); },
        .verify = job.verify,
    });
  });
}

absl::StatusOr<Samples> TimeCompiler(Harness& harness, const Kernel& kernel, Compiler compiler) {
  RETURN_IF_ERROR(harness.Require(80));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  // Starts the compiler untimed, so that the figure is the same in any suite.
  ASSIGN_OR_RETURN(const Program* program, Compile(harness, "scalar", compiler, false));
  return kernel.with_job(harness, device->stream(), [&](const Job& job) {
    return harness.Measure({
        .timer = Timer::kHostClock,
        .warm_ups = 0,
        .samples = 1,
        .output = job.output,
        .call = [&]() -> absl::Status {
          ASSIGN_OR_RETURN(program, Compile(harness, kernel.name, compiler, true));
          return absl::OkStatus();
        },
        .redo = [&] { return program->Enqueue(job.launch, device->stream()); },
        .verify = job.verify,
    });
  });
}

}  // namespace

std::vector<Benchmark> CompiledBenchmarks() {
  struct Way {
    Compiler compiler;
    std::string family;
    std::string description;
  };
  std::vector<Benchmark> benchmarks;
  for (const Kernel& kernel : kCompiledKernels) {
    for (const Way& way : {Way{Compiler::kBuild, "kernel", ""},
                           Way{Compiler::kDriver, "jit", " from PTX, by the driver"},
                           Way{Compiler::kNvrtc, "nvrtc", " from source, by NVRTC"}}) {
      const Compiler compiler = way.compiler;
      const std::string component = compiler == Compiler::kNvrtc ? "nvrtc" : "";
      std::string name = absl::StrCat(way.family, "/", kernel.name);
      if (compiler != Compiler::kBuild) {
        benchmarks.push_back(
            {.name = name + "/compile",
             .description = absl::StrCat("Compile kernel/", kernel.name, way.description),
             .unit = "s",
             .noise = kCoreBound,
             .component = component,
             .revision = kernel.revision,
             .run = [=](Harness& harness) { return TimeCompiler(harness, kernel, compiler); }});
        name += "/run";
      }
      benchmarks.push_back(
          {.name = name,
           .description =
               kernel.description + (way.description.empty() ? "" : "," + way.description),
           .unit = "FLOP/s",
           .noise = kGpuBoundRate,
           .component = component,
           .revision = kernel.revision,
           .ceiling = kernel.ceiling,
           .run = [=](Harness& harness) { return TimeKernel(harness, kernel, compiler); }});
    }
  }
  return benchmarks;
}

}  // namespace gpugate
