#include "coordinator/metrics/result_series.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/base/median.h"
#include "common/model/collective_names.h"
#include "common/model/suites.h"

namespace gpugate {
namespace {

using Labels = MetricPage::Labels;
using Reading = NodeSummary::Reading;

// One each for the memory, the tensor cores, the bus and the driver. Each costs a GPU three series.
constexpr std::array<std::string_view, 4> kHeadlines = {"memory/copy", "gemm/bf16/8192",
                                                        "transfer/h2d/pinned", "launch/async"};

// The names of the first two take a unit.
struct ResultMetrics {
  Metric result;
  Metric baseline;
  Metric slowdown;
};
constexpr ResultMetrics kOfPlace = {
    {"gpugate_result", "A benchmark's median in the latest trial."},
    {"gpugate_baseline", "A benchmark's median in the baseline."},
    {"gpugate_slowdown_ratio", "Extra time for the same work, against the baseline."}};
constexpr ResultMetrics kOfModel = {
    {"gpugate_model_result", "The median of the latest results on a model."},
    {"gpugate_model_baseline", "The median of their baselines."},
    {"gpugate_model_slowdown_ratio", "The median of their slowdowns."}};
constexpr ResultMetrics kOfUpgrade = {
    {"gpugate_upgrade_result", "The median of the results whose stack is not their baseline's."},
    {"gpugate_upgrade_baseline", "The median of those results' baselines."},
    {"gpugate_upgrade_slowdown_ratio", "The median of those results' slowdowns."}};
constexpr Metric kUpgradeWorst = {"gpugate_upgrade_worst_slowdown_ratio",
                                  "The largest of those results' slowdowns."};
constexpr Metric kUpgradePlaces = {"gpugate_upgrade_places",
                                   "The GPUs, groups or hosts that gave those results."};
constexpr Metric kWorst = {"gpugate_worst_slowdown_ratio",
                           "The GPU's largest slowdown on any GPU-bound benchmark."};
constexpr Metric kTolerance = {"gpugate_tolerance_ratio",
                               "The slowdown that a benchmark allows, unless a policy changes it."};
constexpr Metric kBusBandwidth = {"gpugate_nccl_bus_bandwidth_bytes_per_second",
                                  "Of a group's latest trial, as nccl-tests defines it."};
constexpr Metric kModelBusBandwidth = {"gpugate_model_nccl_bus_bandwidth_bytes_per_second",
                                       "The median over the groups of one shape."};

// Empty for a unit that has no metrics.
std::string_view UnitSuffix(std::string_view unit) {
  if (unit == "B/s") return "_bytes_per_second";
  if (unit == "FLOP/s") return "_flop_per_second";
  if (unit == "s") return "_seconds";
  return unit == "B" ? "_bytes" : "";
}

// `baseline` is zero if there is none.
void SetResultMetrics(const ResultMetrics& metrics, const SeriesKey& key, const Labels& labels,
                      double result, double baseline, double slowdown, MetricPage& page) {
  const std::string_view unit = UnitSuffix(key.benchmark.unit());
  if (!unit.empty()) page.SetInUnit(metrics.result, unit, labels, result);
  if (baseline == 0) return;
  if (!unit.empty()) page.SetInUnit(metrics.baseline, unit, labels, baseline);
  page.Set(metrics.slowdown, labels, slowdown);
}

// Returns the median result.
double SetMedians(const ResultMetrics& metrics, const SeriesKey& key, const Labels& labels,
                  const ReadingValues& values, MetricPage& page) {
  const double result = Median(values.results);
  const bool has_baseline = !values.baselines.empty();
  SetResultMetrics(metrics, key, labels, result, has_baseline ? Median(values.baselines) : 0,
                   has_baseline ? Median(values.slowdowns) : 0, page);
  return result;
}

// Only the plain float collectives, out of place, which a pattern and a size tell apart.
bool HasBusBandwidth(const SeriesKey& key) {
  return key.collective && key.ranks > 1 && std::ranges::count(key.benchmark.name(), '/') == 2;
}

void SetBusBandwidth(const Metric& metric, const SeriesKey& key, Labels labels, double seconds,
                     MetricPage& page) {
  if (!key.collective) return;
  const Collective& collective = *key.collective;
  const std::string& name = key.benchmark.name();
  labels.push_back({"collective", std::string(NameOf(collective.pattern))});
  labels.push_back({"size", name.substr(name.rfind('/') + 1)});
  labels.push_back({"size_bytes", absl::StrCat(collective.bytes)});
  page.Set(metric, std::move(labels), BusBandwidth(collective, key.ranks, seconds));
}

Labels LabelsOfPlace(const std::string& node, const std::string& place, const SeriesKey& key) {
  Labels labels = {{"node", node}, {"stack", key.stack}, {"benchmark", key.benchmark.name()}};
  if (key.ranks == 1) labels.push_back({"UUID", place});
  if (key.ranks > 1) labels.push_back({"ranks", absl::StrCat(key.ranks)});
  if (key.nodes > 1) labels.push_back({"group", place});
  return labels;
}

bool IsAllReduce(const SeriesKey& key) {
  return key.collective && key.collective->pattern == Collective::Pattern::kAllReduce;
}

}  // namespace

void ReadingValues::Add(const Reading& reading) {
  results.push_back(reading.value);
  if (reading.baseline == 0) return;
  baselines.push_back(reading.baseline);
  slowdowns.push_back(reading.Slowdown());
}

void ResultSeries::AddNode(const std::string& node, const NodeSummary& summary) {
  const bool everything = detail_ == Detail::kEverything;
  std::map<std::pair<std::string_view, uint32_t>, double> worst;  // By stack and place.
  for (const Reading& reading : summary.readings) {
    const SeriesKey& key = *reading.key;
    OfModel& model = models_[&key];
    model.all.Add(reading);
    if (reading.upgraded) model.upgraded.Add(reading);
    if (!everything && key.stack != kDefaultStack) continue;

    const std::string& place = summary.places[reading.place];
    const std::string& benchmark = key.benchmark.name();
    const double slowdown = reading.baseline == 0 ? 0 : reading.Slowdown();
    // Host-bound benchmarks drift by more than any regression of the others.
    if (key.ranks == 1 && reading.baseline != 0 && key.benchmark.bound() == v1::BOUND_GPU) {
      double& largest = worst.try_emplace({key.stack, reading.place}, slowdown).first->second;
      largest = std::max(largest, slowdown);
    }
    if (everything ||
        (detail_ == Detail::kHeadlines && std::ranges::count(kHeadlines, benchmark) > 0)) {
      SetResultMetrics(kOfPlace, key, LabelsOfPlace(node, place, key), reading.value,
                       reading.baseline, slowdown, page_);
    }
    if ((everything || IsAllReduce(key)) && HasBusBandwidth(key)) {
      SetBusBandwidth(kBusBandwidth, key,
                      {{"node", node},
                       {"stack", key.stack},
                       {"group", place},
                       {"ranks", absl::StrCat(key.ranks)}},
                      reading.value, page_);
    }
  }
  for (const auto& [where, slowdown] : worst) {
    page_.Set(kWorst,
              {{"node", node},
               {"stack", std::string(where.first)},
               {"UUID", summary.places[where.second]}},
              slowdown);
  }
}

void ResultSeries::AddModels() {
  std::map<std::string, double> tolerances;
  for (const auto& [key, model] : models_) {
    Labels shape = {{"model", key->model}, {"stack", key->stack}};
    if (key->ranks > 1) shape.push_back({"ranks", absl::StrCat(key->ranks)});
    if (key->nodes > 1) shape.push_back({"nodes", absl::StrCat(key->nodes)});
    Labels labels = shape;
    labels.push_back({"benchmark", key->benchmark.name()});
    const double result = SetMedians(kOfModel, *key, labels, model.all, page_);
    if (HasBusBandwidth(*key))
      SetBusBandwidth(kModelBusBandwidth, *key, std::move(shape), result, page_);
    double& tolerance = tolerances[key->benchmark.name()];
    tolerance = std::max(tolerance, key->benchmark.tolerance());

    // Early in a rollout, the median of a whole model would hide the few that have been upgraded.
    const ReadingValues& upgraded = model.upgraded;
    if (upgraded.results.empty()) continue;
    SetMedians(kOfUpgrade, *key, labels, upgraded, page_);
    page_.Set(kUpgradeWorst, labels,
              upgraded.slowdowns.empty() ? 0 : std::ranges::max(upgraded.slowdowns));
    page_.Set(kUpgradePlaces, labels, static_cast<double>(upgraded.results.size()));
  }
  for (const auto& [benchmark, tolerance] : tolerances)
    page_.Set(kTolerance, {{"benchmark", benchmark}}, tolerance);
}

}  // namespace gpugate
