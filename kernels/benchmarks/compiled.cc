// The kernels of kernels/compiled: as gpugate was built, and through the stack's own compilers.

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "kernels/attention/attention_problem.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/compiled/program.h"
#include "kernels/compiled/shapes.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/data/random_data.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

using Compiler = Program::Compiler;

// A kernel's inputs, and how to check its output.
struct Job {
  Program::Launch launch;
  TimedOperation operation;  // Without its call.
};

// The tensors last as long as the call.
using Timing = absl::FunctionRef<absl::StatusOr<Samples>(Job)>;

Program::Launch OnHopper(dim3 blocks, std::initializer_list<void*> matrices, size_t rows,
                         size_t columns) {
  Program::Launch launch = {.blocks = blocks,
                            .threads = HopperShape::kThreads,
                            .shared_bytes = HopperShape::kSharedBytes};
  for (void* matrix : matrices)
    launch.arguments.emplace_back(
        Program::BoxedMatrix{matrix, rows, columns, HopperShape::kLoadedRows});
  std::get<Program::BoxedMatrix>(launch.arguments.back()).rows_in_box = HopperShape::kStoredRows;
  return launch;
}

template <bool kForHopper>
absl::StatusOr<Samples> WithGemm(Harness& harness, const Device& device, Timing time) {
  using Shape = GemmShape;
  const Product product =
      MatrixProduct(Shape::kSize, Shape::kSize, Shape::kSize, ElementType::kFp16, kFp16Rounding);
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, product));
  void* const a = problem.a().data();
  void* const b = problem.b().data();
  void* const c = problem.c().data();
  const unsigned clusters = device.multiprocessors() / HopperShape::kBlocksInCluster;
  return time({kForHopper ? OnHopper(clusters * HopperShape::kBlocksInCluster, {a, b, c},
                                     Shape::kSize, Shape::kSize)
                          : Program::Launch{.blocks = {Shape::kSize / Shape::kColumns,
                                                       Shape::kSize / Shape::kRows},
                                            .threads = Shape::kThreads,
                                            .shared_bytes = Shape::kSharedBytes,
                                            .arguments = {a, b, c}},
               problem.WithChecks({.work = product.Operations()})});
}

// Each head is a sequence of its own.
template <bool kForHopper>
absl::StatusOr<Samples> WithAttention(Harness& harness, const Device& /*device*/, Timing time) {
  using Shape = AttentionShape;
  const std::vector lengths(Shape::kHeads, Shape::kLength);
  const AttentionBatch batch = {.queries = lengths, .keys = lengths};
  ASSIGN_OR_RETURN(AttentionProblem problem,
                   AttentionProblem::Create(harness, {.batch = batch, .type = ElementType::kFp16}));
  const std::vector<void*> tensors = problem.Arguments();
  const dim3 blocks(Shape::kLength / Shape::kQueries, Shape::kHeads);
  return time({kForHopper
                   ? OnHopper(blocks, {tensors[0], tensors[1], tensors[2], tensors[3]},
                              size_t{Shape::kHeads} * Shape::kLength, Shape::kWidth)
                   : Program::Launch{.blocks = blocks,
                                     .threads = Shape::kThreads,
                                     .shared_bytes = Shape::kSharedBytes,
                                     .arguments = {tensors[0], tensors[1], tensors[2], tensors[3]}},
               problem.WithChecks({.samples = 3, .work = batch.Operations()})});
}

constexpr size_t kDistinctScalars = 8191;  // A prime.

absl::Status VerifyScalar(RandomArray bytes, std::span<double> out, cudaStream_t stream) {
  using Shape = ScalarShape;
  std::array<double, 256> ends = {};
  for (int step = 0; step < Shape::kSteps; ++step) {
    for (int i = 0; i < std::ssize(ends); ++i) ends[i] = std::fma(ends[i], Shape::kFactor, i - 128);
  }
  std::vector<double> expected(kDistinctScalars);
  for (size_t byte = 0; byte < kDistinctScalars * Shape::kBytes; ++byte) {
    double& sum = expected[byte / Shape::kBytes];
    sum = std::fma(sum, 3.0, ends[static_cast<int>(bytes[byte]) + 128]);
  }
  ASSIGN_OR_RETURN(const std::vector<double> actual, Download(out, stream));
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] != expected[i % kDistinctScalars])
      return WrongElement(i, actual[i], expected[i % kDistinctScalars]);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> WithScalar(Harness& harness, const Device& device, Timing time) {
  using Shape = ScalarShape;
  constexpr size_t kCount = size_t{Shape::kOutputs} * Shape::kBytes;
  cudaStream_t stream = device.stream();
  RandomArray bytes = ValuesFor(ElementType::kInt8, harness.seed());
  bytes.period = kDistinctScalars * Shape::kBytes;
  ASSIGN_OR_RETURN(const Tensor in, Tensor::Random(ElementType::kInt8, kCount, bytes, stream));
  ASSIGN_OR_RETURN(const auto out, DeviceBuffer<double>::Allocate(Shape::kOutputs));
  return time({{.blocks = {Shape::kOutputs / Shape::kThreads},
                .threads = Shape::kThreads,
                .arguments = {in.data(), out.data()}},
               {.work = 2.0 * kCount * Shape::kSteps,
                .output = {.bytes = out.bytes(), .element = ElementType::kFp64, .is_exact = true},
                .verify = [&] { return VerifyScalar(bytes, out.span(), stream); }}});
}

struct Kernel {
  std::string_view name;
  const char* description;
  int revision;
  Ceiling ceiling;
  absl::StatusOr<Samples> (*with_job)(Harness&, const Device&, Timing);

  bool IsForHopper() const { return name.starts_with("hopper_"); }
};

// In rising order of power, because the clock stays low for a while after attention.
constexpr std::array<Kernel, 5> kCompiledKernels = {{
    {"scalar", "An fp64 loop over single bytes", 1, Ceiling::kFp64, WithScalar},
    {"gemm", "Tensor-core product of fp16 matrices of order 4096", 2, Ceiling::kTensor16,
     WithGemm<false>},
    {"hopper_gemm", "That product with wgmma and the tensor memory accelerator", 1,
     Ceiling::kTensor16, WithGemm<true>},
    {"attention", "Fused attention, 8 heads of 16384 by 128", 3, Ceiling::kTensor16,
     WithAttention<false>},
    {"hopper_attention", "That attention with wgmma and the tensor memory accelerator", 1,
     Ceiling::kTensor16, WithAttention<true>},
}};

absl::StatusOr<const Device*> DeviceFor(Harness& harness, const Kernel& kernel) {
  RETURN_IF_ERROR(harness.Require(80));
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  if (kernel.IsForHopper() && device->architecture() != 90)
    return Skipped("this is for compute capability 9.0 only");
  return device;
}

// Keeps what it compiled last, so that running a kernel after timing its compiler costs nothing.
absl::StatusOr<const Program*> Compile(Harness& harness, std::string_view name, Compiler compiler,
                                       bool afresh) {
  static auto& programs = *new std::map<std::pair<std::string_view, Compiler>, Program>;
  static uint64_t compilations = 0;
  if (afresh || !programs.contains({name, compiler})) {
    ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
    // Unless it is being timed, the compiler may answer from its cache.
    const uint64_t nonce = afresh ? harness.seed() + ++compilations : 0;
    ASSIGN_OR_RETURN(const std::string image,
                     Program::Image(std::string(name), compiler, device->architecture(), nonce));
    ASSIGN_OR_RETURN((programs[{name, compiler}]), Program::Load(image));
  }
  return &programs[{name, compiler}];
}

absl::StatusOr<Samples> TimeKernel(Harness& harness, const Kernel& kernel, Compiler compiler) {
  ASSIGN_OR_RETURN(const Device* device, DeviceFor(harness, kernel));
  ASSIGN_OR_RETURN(const Program* program, Compile(harness, kernel.name, compiler, false));
  return kernel.with_job(harness, *device, [&](Job job) {
    job.operation.warm_ups = 1;
    job.operation.is_hot = true;
    job.operation.call = [&] { return program->Enqueue(job.launch, device->stream()); };
    return harness.Measure(job.operation);
  });
}

absl::StatusOr<Samples> TimeCompiler(Harness& harness, const Kernel& kernel, Compiler compiler) {
  ASSIGN_OR_RETURN(const Device* device, DeviceFor(harness, kernel));
  static auto& started = *new std::set<Compiler>;
  // Starts the compiler untimed, so that the figure is the same in any suite.
  ASSIGN_OR_RETURN(const Program* program,
                   Compile(harness, "scalar", compiler, /*afresh=*/!started.contains(compiler)));
  started.insert(compiler);
  return kernel.with_job(harness, *device, [&](const Job& job) {
    return harness.Measure({
        .timer = Timer::kHostClock,
        .warm_ups = 0,
        .samples = 1,
        .leaves_gpu_idle = true,
        .output = job.operation.output,
        .call = [&]() -> absl::Status {
          ASSIGN_OR_RETURN(program, Compile(harness, kernel.name, compiler, true));
          return absl::OkStatus();
        },
        .redo = [&] { return program->Enqueue(job.launch, device->stream()); },
        .verify = job.operation.verify,
        .make_exact = job.operation.make_exact,
    });
  });
}

struct Way {
  Compiler compiler;
  std::string_view family;
  std::string_view description;
  std::string_view component;
};
constexpr std::array<Way, 3> kWays = {
    {{Compiler::kBuild, "kernel", "", ""},
     {Compiler::kDriver, "jit", " from PTX, by the driver", ""},
     {Compiler::kNvrtc, "nvrtc", " from source, by NVRTC", "nvrtc"}}};

}  // namespace

std::vector<Benchmark> CompilerBenchmarks() {
  std::vector<Benchmark> benchmarks;
  for (const Kernel& kernel : kCompiledKernels) {
    for (const Way& way : kWays) {
      if (way.compiler == Compiler::kBuild || kernel.IsForHopper()) continue;
      benchmarks.push_back(
          {.name = absl::StrCat(way.family, "/", kernel.name, "/compile"),
           .description = absl::StrCat("Compile kernel/", kernel.name, way.description),
           .unit = "s",
           .noise = kCoreBound,
           .component = std::string(way.component),
           .revision = kernel.revision,
           .run = [=](Harness& harness) { return TimeCompiler(harness, kernel, way.compiler); }});
    }
  }
  return benchmarks;
}

std::vector<Benchmark> CompiledBenchmarks() {
  std::vector<Benchmark> benchmarks;
  for (const Kernel& kernel : kCompiledKernels) {
    for (const Way& way : kWays) {
      // Programs for Hopper ship as machine code, or as source.
      if (kernel.IsForHopper() && way.compiler == Compiler::kDriver) continue;
      const bool is_built = way.compiler == Compiler::kBuild;
      benchmarks.push_back(
          {.name = absl::StrCat(way.family, "/", kernel.name, is_built ? "" : "/run"),
           .description = absl::StrCat(kernel.description, is_built ? "" : ",", way.description),
           .unit = "FLOP/s",
           .noise = kGpuBoundRate,
           .component = std::string(way.component),
           .revision = kernel.revision,
           .ceiling = kernel.ceiling,
           .run = [=](Harness& harness) { return TimeKernel(harness, kernel, way.compiler); }});
    }
  }
  return benchmarks;
}

}  // namespace gpugate
