#include "gate/gpu_models.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gpugate {
namespace {

constexpr std::string_view kMeasured = "measured with gpugate on one GPU, with driver 580";
constexpr double kShareOfMeasured = 0.88;
constexpr std::string_view kA100Datasheet = "NVIDIA's A100 datasheet";
// A datasheet gives the peak at the top clock, which no library reaches.
constexpr double kShareOfPublished = 0.65;

// Power limits and NVLinks are from NVIDIA's datasheets.
std::vector<GpuModel> GpuModels() {
  const std::map<std::string, double> a100 = {{"gemm/bf16/8192", 312e12},
                                              {"gemm/fp16/8192", 312e12},
                                              {"gemm/tf32/4096", 156e12},
                                              {"gemm/fp32/4096", 19.5e12},
                                              {"gemm/fp64/4096", 19.5e12}};
  return {
      {.name = "NVIDIA H100 80GB HBM3",
       .power_limit_watts = 700,
       .nvlinks = 18,
       .rates = {{"memory/copy", 3.05e12},
                 {"gemm/fp32/4096", 50.5e12},
                 {"gemm/tf32/4096", 407e12},
                 {"gemm/bf16/8192", 791e12}},
       .source = kMeasured,
       .least_share = kShareOfMeasured},
      {.name = "NVIDIA H200",
       .power_limit_watts = 700,
       .nvlinks = 18,
       .rates = {{"memory/copy", 4.28e12},
                 {"gemm/fp32/4096", 50.4e12},
                 {"gemm/fp64/4096", 62.7e12},
                 {"gemm/tf32/4096", 419e12},
                 {"gemm/bf16/8192", 811e12},
                 {"gemm/fp8/8192", 1514e12}},
       .source = kMeasured,
       .least_share = kShareOfMeasured},
      {"NVIDIA A100-SXM4-40GB", 400, 12, a100, kA100Datasheet, kShareOfPublished},
      {"NVIDIA A100-SXM4-80GB", 400, 12, a100, kA100Datasheet, kShareOfPublished},
  };
}

// Both are zero if the text is not a link.
std::pair<size_t, int> GenerationAndWidth(std::string_view link) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(absl::StripPrefix(link, "Gen"), " x");
  std::pair<size_t, int> numbers;
  if (absl::SimpleAtoi(parts.first, &numbers.first) &&
      absl::SimpleAtoi(parts.second, &numbers.second)) {
    return numbers;
  }
  return {};
}

}  // namespace

const GpuModel* FindGpuModel(std::string_view name) {
  static const absl::NoDestructor<std::vector<GpuModel>> models(GpuModels());
  const auto model = std::ranges::find(*models, name, &GpuModel::name);
  return model == models->end() ? nullptr : &*model;
}

double PcieBandwidth(std::string_view link) {
  // Of one lane, after its line coding.
  constexpr std::array kByGeneration = {0.0, 0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  const auto [generation, width] = GenerationAndWidth(link);
  return generation < kByGeneration.size() ? kByGeneration[generation] * width : 0;
}

int PcieWidth(std::string_view link) { return GenerationAndWidth(link).second; }

}  // namespace gpugate
