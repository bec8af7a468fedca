#ifndef GPUGATE_GATE_ODDITIES_H_
#define GPUGATE_GATE_ODDITIES_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// A GPU, and its state during one benchmark. Either may be null.
struct GpuState {
  const v1::Gpu* gpu = nullptr;
  const v1::Conditions* conditions = nullptr;
};

// What is usual among like GPUs: their settings, clocks, power and temperature.
class UsualState {
 public:
  explicit UsualState(std::span<const GpuState> peers);

  // The ways in which one GPU differs, such as "power limit 500 W (peers 700 W)".
  std::vector<std::string> OdditiesOf(const GpuState& state) const;

 private:
  std::map<std::string, std::string> settings_;  // Those that more than half share.
  std::map<std::string, double> readings_;       // Medians.
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_ODDITIES_H_
