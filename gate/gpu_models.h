// What GPUs of one model are known to reach.

#ifndef GPUGATE_GATE_GPU_MODELS_H_
#define GPUGATE_GATE_GPU_MODELS_H_

#include <map>
#include <string>
#include <string_view>

namespace gpugate {

struct GpuModel {
  std::string_view name;  // As nvidia-smi prints it.
  int power_limit_watts = 0;
  int nvlinks = 0;
  // Rates in base units, by benchmark.
  std::map<std::string, double> rates;
  std::string_view source;
  double least_share = 0;  // Of those rates, that a healthy GPU reaches.
};

// Null if the model has no entry.
const GpuModel* FindGpuModel(std::string_view name);

// Bytes a second in one direction over a link such as "Gen5 x16". Zero if that is not one.
double PcieBandwidth(std::string_view link);

// Zero if that is not a link.
int PcieWidth(std::string_view link);

}  // namespace gpugate

#endif  // GPUGATE_GATE_GPU_MODELS_H_
