#include "gate/oddities.h"

#include <array>
#include <cmath>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/median.h"

namespace gpugate {
namespace {

// A reading is odd if it is this far from its peers' median, as a share of that.
struct Gauge {
  const char* name;
  const char* unit;
  int (v1::Conditions::*read)() const;
  double odd_from;
};
constexpr std::array<Gauge, 5> kGauges = {{
    {"clock", "MHz", &v1::Conditions::sm_clock_mhz, 0.03},
    {"counted clock", "MHz", &v1::Conditions::counted_sm_clock_mhz, 0.03},
    {"memory clock", "MHz", &v1::Conditions::memory_clock_mhz, 0.01},
    {"temperature", "C", &v1::Conditions::temperature_celsius, 0.15},
    {"power", "W", &v1::Conditions::power_watts, 0.2},
}};

std::map<std::string, std::string> SettingsOf(const GpuState& state) {
  std::map<std::string, std::string> settings;
  if (const v1::Gpu* gpu = state.gpu) {
    if (gpu->has_power_limit_watts())
      settings["power limit"] = absl::StrCat(gpu->power_limit_watts(), " W");
    if (!gpu->pcie_link().empty()) settings["PCIe link"] = gpu->pcie_link();
    if (!gpu->vbios().empty()) settings["VBIOS"] = gpu->vbios();
    if (gpu->has_ecc_enabled()) settings["ECC"] = gpu->ecc_enabled() ? "on" : "off";
    if (gpu->has_nvlinks()) settings["NVLinks"] = absl::StrCat(gpu->nvlinks());
  }
  if (const v1::Conditions* conditions = state.conditions) {
    if (conditions->pcie_width() > 0)
      settings["PCIe width"] = absl::StrCat("x", conditions->pcie_width());
    const auto list = [](const auto& words) {
      return words.empty() ? "none" : absl::StrJoin(words, ", ");
    };
    settings["throttling"] = list(conditions->throttle_reasons());
    settings["transports"] = list(conditions->transports());
  }
  return settings;
}

int ReadGauge(const Gauge& gauge, const GpuState& state) {
  return state.conditions == nullptr ? 0 : (state.conditions->*gauge.read)();
}

}  // namespace

UsualState::UsualState(std::span<const GpuState> peers) {
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const GpuState& peer : peers) {
    for (const auto& setting : SettingsOf(peer)) ++counts[setting];
  }
  for (const auto& [setting, count] : counts) {
    if (2 * count > peers.size()) settings_.insert(setting);
  }
  for (const Gauge& gauge : kGauges) {
    std::vector<double> values;
    for (const GpuState& peer : peers) {
      if (const int value = ReadGauge(gauge, peer); value > 0) values.push_back(value);
    }
    if (!values.empty()) readings_[gauge.name] = Median(values);
  }
}

std::vector<std::string> UsualState::OdditiesOf(const GpuState& state) const {
  std::vector<std::string> oddities;
  for (const auto& [name, value] : SettingsOf(state)) {
    const auto usual = settings_.find(name);
    if (usual != settings_.end() && usual->second != value)
      oddities.push_back(absl::StrCat(name, " ", value, " (peers ", usual->second, ")"));
  }
  for (const Gauge& gauge : kGauges) {
    const int value = ReadGauge(gauge, state);
    const auto usual = readings_.find(gauge.name);
    if (value == 0 || usual == readings_.end() ||
        std::abs((value / usual->second) - 1) < gauge.odd_from) {
      continue;
    }
    oddities.push_back(absl::StrFormat("%s %d %s (peers %.0f %s)", gauge.name, value, gauge.unit,
                                       usual->second, gauge.unit));
  }
  return oddities;
}

}  // namespace gpugate
