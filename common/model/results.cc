#include "common/model/results.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"

namespace gpugate {

bool IsFailure(v1::Status status) {
  return status != v1::STATUS_OK && status != v1::STATUS_SKIPPED;
}

bool IsWellFormed(const v1::Measurement& measurement) {
  const auto usable = [&](double sample) {
    return (sample > 0 || IsJudgedByDifference(measurement.benchmark())) && std::isfinite(sample);
  };
  const v1::Conditions& conditions = measurement.conditions();
  return std::isfinite(conditions.paired_tolerance()) &&
         std::isfinite(conditions.pace_exponent()) &&
         std::ranges::all_of(conditions.host_paces(),
                             [](float pace) { return pace > 0 && std::isfinite(pace); }) &&
         !measurement.benchmark().name().empty() &&
         measurement.status() != v1::STATUS_UNSPECIFIED &&
         measurement.benchmark().tolerance() >= 0 &&
         std::isfinite(measurement.benchmark().tolerance()) &&
         (measurement.status() == v1::STATUS_OK) == !measurement.samples().empty() &&
         std::ranges::all_of(measurement.samples(), usable);
}

int CountFailures(const v1::Trial& trial) {
  return static_cast<int>(
      std::ranges::count_if(trial.measurements(), IsFailure, &v1::Measurement::status));
}

std::string StatusName(v1::Status status) { return EnumWord(v1::Status_Name(status), "STATUS_"); }

std::string ModelOf(const v1::Measurement& measurement, const v1::Trial& trial) {
  if (measurement.gpus().empty()) return "host";
  std::set<std::string_view> models;
  for (const v1::Gpu& gpu : trial.gpus()) {
    if (std::ranges::count(measurement.gpus(), gpu.uuid()) > 0) models.insert(gpu.model());
  }
  std::set<std::string_view> nodes;
  for (const v1::Rank& rank : trial.ranks()) {
    if (measurement.gpus_size() != trial.ranks_size()) break;
    models.insert(rank.model());
    nodes.insert(rank.node());
  }
  std::string model = absl::StrJoin(models, " + ");
  if (measurement.gpus_size() == 1) return model;
  return absl::StrCat(measurement.gpus_size(), " x ", model,
                      nodes.size() > 1 ? " on " + Counted(nodes.size(), "node") : "");
}

std::string Fingerprint(const v1::Stack& stack) {
  std::string fingerprint = absl::CEscape(stack.name());
  for (const auto* facts : {&stack.versions(), &stack.settings()}) {
    for (const auto& [key, value] : std::map(facts->begin(), facts->end())) {
      absl::StrAppend(&fingerprint, "\n", absl::CEscape(key), "=", absl::CEscape(value));
    }
  }
  for (const auto& [key, build] : std::map(stack.builds().begin(), stack.builds().end()))
    absl::StrAppend(&fingerprint, "\nbuild ", absl::CEscape(key), "=", absl::CEscape(build));
  return fingerprint;
}

bool Involves(const v1::Trial& trial, const std::set<std::string>& nodes) {
  return nodes.contains(trial.node()) ||
         std::ranges::any_of(trial.ranks(),
                             [&](const v1::Rank& rank) { return nodes.contains(rank.node()); });
}

}  // namespace gpugate
