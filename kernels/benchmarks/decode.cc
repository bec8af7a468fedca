// One token through a deep, narrow model: hundreds of kernels, each far shorter than its launch.

#include <array>
#include <numeric>

#include "kernels/benchmarks/catalogue.h"
#include "kernels/benchmarks/decode_kernel.h"
#include "kernels/data/random_data.h"
#include "kernels/libraries/cublaslt.h"

namespace gpugate {
namespace {

constexpr size_t kModelWidth = 512;
constexpr size_t kLayers = 192;

// Each layer's product, and then its activations. All of them are small whole numbers.
absl::Status VerifyLayers(RandomArray weights, RandomArray token, const Tensor& actual,
                          cudaStream_t stream) {
  std::vector<std::array<int16_t, kModelWidth>> rows(kModelWidth);
  for (size_t i = 0; i < kModelWidth * kModelWidth; ++i)
    rows[i / kModelWidth][i % kModelWidth] = static_cast<int16_t>(weights[i]);
  std::array<int16_t, kModelWidth> input = {};
  for (size_t i = 0; i < kModelWidth; ++i) input[i] = static_cast<int16_t>(token[i]);
  std::vector<int> expected(2 * kLayers * kModelWidth);
  for (size_t first = 0; first < expected.size(); first += 2 * kModelWidth) {
    for (size_t i = 0; i < kModelWidth; ++i)
      expected[first + i] = std::inner_product(input.begin(), input.end(), rows[i].begin(), 0);
    for (size_t i = 0; i < kModelWidth; ++i) {
      input[i] = static_cast<int16_t>(Activate(expected[first + i] + input[i]));
      expected[first + kModelWidth + i] = input[i];
    }
  }
  ASSIGN_OR_RETURN(const std::vector<std::byte> bytes, Download(actual.bytes(), stream));
  for (size_t i = 0; i < expected.size(); ++i) {
    const double value = Decode(&bytes[2 * i], ElementType::kFp16);
    if (value != expected[i]) return WrongElement(i, value, expected[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<Samples> DecodeStep(Harness& harness, bool as_graph) {
  constexpr ElementType kType = ElementType::kFp16;
  constexpr size_t kRowBytes = kModelWidth * SizeOf(kType);
  ASSIGN_OR_RETURN(const Device* device, harness.GetDevice());
  cudaStream_t stream = device->stream();
  const RandomArray weight_values = {.seed = harness.seed(), .density = 0.7F};
  const RandomArray token_values = {.seed = harness.seed() + 1, .density = 0.7F};
  ASSIGN_OR_RETURN(const Tensor weights,
                   Tensor::Random(kType, kModelWidth * kModelWidth, weight_values, stream));
  ASSIGN_OR_RETURN(const Tensor token, Tensor::Random(kType, kModelWidth, token_values, stream));
  ASSIGN_OR_RETURN(const Tensor layers, Tensor::Allocate(kType, 2 * kLayers * kModelWidth));
  ASSIGN_OR_RETURN(
      const Matmul matmul,
      Matmul::Plan({.m = kModelWidth, .n = 1, .k = kModelWidth, .input = kType, .output = kType}));
  const auto step = [&]() -> absl::Status {
    const std::byte* input = token.data();
    for (size_t layer = 0; layer < kLayers; ++layer) {
      std::byte* product = layers.data() + (2 * layer * kRowBytes);
      RETURN_IF_ERROR(matmul.Enqueue(weights.data(), input, product, stream));
      RETURN_IF_CUDA_ERROR(
          LaunchActivate(product, input, product + kRowBytes, kModelWidth, stream));
      input = product + kRowBytes;
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(step());  // Loads the kernels.
  ASSIGN_OR_RETURN(const Graph graph, as_graph ? CaptureGraph(stream, step) : Graph());
  return harness.Measure({
      .timer = Timer::kHostClock,
      .samples = kDriverCostSamples / 2,
      .output = {.bytes = layers.bytes(), .element = kType, .is_exact = true},
      .call = [&]() -> absl::Status {
        RETURN_IF_ERROR(as_graph
                            ? CudaStatus(cudaGraphLaunch(graph.get(), stream), "cudaGraphLaunch")
                            : step());
        return CudaStatus(cudaStreamSynchronize(stream), "the step");
      },
      .verify = [&] { return VerifyLayers(weight_values, token_values, layers, stream); },
  });
}

}  // namespace

std::vector<Benchmark> DecodeBenchmarks() {
  return {
      {.name = "decode/eager",
       .description = "One token through 192 layers, each a cuBLASLt product and an activation",
       .unit = "s",
       .noise = kHostBound,
       .component = "cublas",
       .run = [](Harness& harness) { return DecodeStep(harness, /*as_graph=*/false); }},
      {.name = "decode/graph",
       .description = "The same as a CUDA graph",
       .unit = "s",
       .noise = DriverCost(0.05F),
       .component = "cublas",
       .run = [](Harness& harness) { return DecodeStep(harness, /*as_graph=*/true); }},
  };
}

}  // namespace gpugate
