#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/benchmarks/catalogue.h"
#include "kernels/cuda/outcomes.h"
#include "kernels/libraries/cublaslt.h"
#include "kernels/libraries/cudnn_convolution.h"
#include "kernels/products/problem.h"

namespace gpugate {
namespace {

using Pass = Convolution::Pass;
using Form = Factor::Form;

// A layer from the middle of an image model.
constexpr Images kLayer = {.count = 128, .channels = 256, .height = 28, .width = 28};
constexpr Images kSmallLayer = {.count = 1, .channels = 96, .height = 56, .width = 56};
// The input that cuDNN 9.8 to 9.14 get wrong (pytorch/pytorch#163539).
constexpr Images kVolume = {
    .count = 124, .channels = 16, .height = 1282, .width = 722, .padding = 0, .is_volume = true};

// Each has as many channels out as in.
struct Case {
  Images images;
  Pass pass = Pass::kForward;
  bool depthwise = false;

  int64_t FilterChannels() const { return depthwise ? 1 : images.channels; }

  Convolution::Options Options() const {
    constexpr int64_t kSide = Images::kFilter;
    const auto [count, channels, height, width, padding, is_volume] = images;
    if (is_volume) {
      return {.input = {1, channels, count, height, width},
              .filter = {channels, channels, 1, kSide, kSide},
              .channels_last = false};
    }
    return {.pass = pass,
            .input = {count, channels, height, width},
            .filter = {channels, FilterChannels(), kSide, kSide},
            .padding = padding};
  }

  Product AsProduct() const {
    const unsigned patch = Images::kTaps * images.channels;
    const unsigned terms = Images::kTaps * FilterChannels();
    const unsigned positions = images.Positions();
    Product product = {
        .m = images.channels,
        .n = positions,
        .k = patch,
        .a = {.length = patch, .images = images, .stored = size_t{images.channels} * terms},
        .b = {.form = Form::kPatches, .images = images, .stored = images.Elements()},
        .input = ElementType::kBf16,
        .output = ElementType::kBf16,
        .row_major = images.is_volume,
        .terms = terms,
        // Some engines round partial sums to bf16.
        .rounding = 3 * kBf16Rounding};
    if (depthwise) product.a.form = Form::kDepthwiseFilter;
    if (pass == Pass::kBackwardData) product.a.form = Form::kBackwardFilter;
    if (pass == Pass::kBackwardFilter) {
      product.m = patch;
      product.n = images.channels;
      product.k = product.terms = positions;
      product.a = product.b;
      product.a.transposed = true;
      product.b = {.length = images.channels, .transposed = true, .stored = images.Elements()};
    }
    return product;
  }
};

bool MiscomputesLargeVolumes() {
  const size_t version = CudnnVersion().value_or(0);
  return version >= 90800 && version < 91500;
}

absl::StatusOr<Samples> Rate(Harness& harness, const Case& which,
                             std::optional<Convolution> planned) {
  RETURN_IF_ERROR(harness.Require(80));
  // cuDNN's workspace takes as much memory again as both tensors. The benchmark never shrinks,
  // since it exists to test offsets past 2^31 bytes.
  ASSIGN_OR_RETURN(const size_t divisor, harness.DivisorToFit(4 * which.images.Elements() * 2));
  if (divisor > 1) return Skipped("this GPU's memory is too small for it");
  absl::StatusOr<Samples> samples =
      MeasureRate<Convolution>(harness, which.AsProduct(), which.Options(),
                               {.samples = which.images.is_volume ? 3 : 10}, std::move(planned));
  if (which.images.is_volume && IsWrongResult(samples.status()) && MiscomputesLargeVolumes()) {
    return WrongResult(absl::StrCat(samples.status().message(),
                                    "; this is a known fault of cuDNN 9.8 to 9.14, so upgrade it"));
  }
  return samples;
}

// The libraries that the call depends on are started untimed, so that the result does not depend on
// which benchmarks ran before.
absl::StatusOr<Samples> FirstCall(Harness& harness, bool depthwise) {
  RETURN_IF_ERROR(harness.Require(80));
  LoadCublasLt().IgnoreError();
  if (depthwise) {
    RETURN_IF_ERROR(Convolution::Plan(Case{.images = kSmallLayer}.Options()).status());
  }
  const Case which = {.images = kSmallLayer, .depthwise = depthwise};
  return MeasureFirstCall<Convolution>(harness, which.AsProduct(), which.Options());
}

Benchmark Steady(std::string name, std::string description, const Case& which) {
  const bool dense = !which.depthwise && !which.images.is_volume;
  const auto planned = std::make_shared<std::optional<Convolution>>();
  Benchmark benchmark = {
      .name = std::move(name),
      .description = std::move(description),
      .unit = "FLOP/s",
      .noise = kGpuBoundRate,
      .component = "cudnn",
      .ceiling = dense ? Ceiling::kTensor16 : Ceiling::kNone,
      .allows_preloading = which.images.is_volume,
      .run = [=](Harness& harness) { return Rate(harness, which, std::exchange(*planned, {})); }};
  if (!which.depthwise) return benchmark;
  // cuDNN compiles a kernel for it.
  benchmark.preload = [=](Harness& harness) {
    harness.InBackground([=] {
      if (auto plan = Convolution::Plan(which.Options()); plan.ok()) *planned = *std::move(plan);
    });
  };
  return benchmark;
}

}  // namespace

std::vector<Benchmark> ConvolutionBenchmarks() {
  return {
      FirstCallBenchmark("startup/cudnn", "From loading cuDNN to its first convolution", "cudnn",
                         [](Harness& harness) { return FirstCall(harness, /*depthwise=*/false); }),
      FirstCallBenchmark("startup/depthwise", "Plan and run cuDNN's first depthwise convolution",
                         "cudnn",
                         [](Harness& harness) { return FirstCall(harness, /*depthwise=*/true); }),
      // First, because it keeps the GPU busy for as long as the others take to plan.
      Steady("conv/large", "1x3x3 over 1x16x124x1282x722, which is past 2^31 bytes",
             {.images = kVolume}),
      Steady("conv/forward", "cuDNN, 3x3 over 128x256x28x28 in bf16", {.images = kLayer}),
      Steady("conv/backward_data", "The gradient of its input",
             {.images = kLayer, .pass = Pass::kBackwardData}),
      Steady("conv/backward_filter", "The gradient of its filter",
             {.images = kLayer, .pass = Pass::kBackwardFilter}),
      Steady("conv/depthwise", "The same layer, each channel alone",
             {.images = kLayer, .depthwise = true}),
  };
}

}  // namespace gpugate
