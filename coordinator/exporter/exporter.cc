#include "coordinator/exporter/exporter.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/median.h"
#include "common/results.h"
#include "common/text.h"

namespace gpugate {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

struct Gauge {
  std::string_view name;
  std::string_view help;
};

constexpr Gauge kNodeUp = {"gpugate_node_up", "Whether the node's agent is connected."};
constexpr Gauge kGpuInfo = {"gpugate_gpu_info", "A GPU that the node reports."};
constexpr Gauge kStackInfo = {"gpugate_stack_info", "The versions that the latest trial ran on."};
constexpr Gauge kTrialTime = {"gpugate_trial_timestamp_seconds", "When the latest trial started."};
constexpr Gauge kFailures = {
    "gpugate_failed_results",
    "Results of the latest trial that were wrong, crashed, hung or failed."};
constexpr Gauge kOutcome = {"gpugate_gate_outcome", "1 for the outcome of the latest gate."};

constexpr std::string_view kResultHelp = "A benchmark's median in the latest trial.";
constexpr std::array<std::pair<std::string_view, Gauge>, 3> kResultsByUnit = {{
    {"B/s", {"gpugate_result_bytes_per_second", kResultHelp}},
    {"FLOP/s", {"gpugate_result_flop_per_second", kResultHelp}},
    {"s", {"gpugate_result_seconds", kResultHelp}},
}};

class Page {
 public:
  void Set(const Gauge& gauge, Labels labels, double value) {
    prometheus::MetricFamily& family = families_[gauge.name];
    if (family.metric.empty()) {
      family = {.name = std::string(gauge.name),
                .help = std::string(gauge.help),
                .type = prometheus::MetricType::Gauge};
    }
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = value;
  }

  std::vector<prometheus::MetricFamily> Finish() && {
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return families;
  }

 private:
  std::map<std::string_view, prometheus::MetricFamily> families_;
};

void AddNode(const v1::Node& node, Page& page) {
  if (!node.has_last_seen_time()) return;  // Known only from an import.
  page.Set(kNodeUp, {{"node", node.name()}}, node.online() ? 1 : 0);
  for (const v1::Gpu& gpu : node.inventory().gpus()) {
    page.Set(kGpuInfo,
             {{"node", node.name()},
              {"UUID", gpu.uuid()},
              {"model", gpu.model()},
              {"vbios", gpu.vbios()}},
             1);
  }
}

void AddTrial(const v1::Trial& trial, Page& page) {
  const Labels where = {{"node", trial.node()}, {"stack", trial.stack().name()}};
  page.Set(kTrialTime, where, static_cast<double>(trial.start_time().seconds()));
  page.Set(kFailures, where, CountFailures(trial));

  Labels versions = where;
  for (const char* component : {"driver", "cuda", "cublas", "cudnn", "nccl"}) {
    const auto version = trial.stack().versions().find(component);
    if (version != trial.stack().versions().end()) versions.push_back({component, version->second});
  }
  page.Set(kStackInfo, std::move(versions), 1);

  for (const v1::Measurement& measurement : trial.measurements()) {
    const auto* gauge = std::ranges::find(kResultsByUnit, measurement.benchmark().unit(),
                                          &std::pair<std::string_view, Gauge>::first);
    if (measurement.samples().empty() || gauge == kResultsByUnit.end()) continue;
    Labels labels = where;
    labels.push_back({"benchmark", measurement.benchmark().name()});
    if (measurement.gpus_size() == 1) labels.push_back({"UUID", measurement.gpus(0)});
    if (measurement.gpus_size() > 1)
      labels.push_back({"ranks", absl::StrCat(measurement.gpus_size())});
    page.Set(gauge->second, std::move(labels), measurement.samples(0));
  }
}

}  // namespace

Exporter::Exporter(Store& store, const Registry& registry, Options options)
    : store_(store), registry_(registry), options_(std::move(options)) {
  for (const v1::Node& node : registry_.List()) stale_.insert(node.name());
}

void Exporter::MarkStale(const std::string& node, Change change) {
  const absl::MutexLock lock(mutex_);
  if (change == Change::kStored || !latest_.contains(node)) stale_.insert(node);
}

absl::Status Exporter::Refresh() { return Reload(); }

absl::Status Exporter::Reload() const {
  const absl::MutexLock reloading(reloading_);
  std::set<std::string> stale;
  {
    const absl::MutexLock lock(mutex_);
    stale.swap(stale_);
  }
  for (const std::string& node : stale) {
    ASSIGN_OR_RETURN(const std::vector<TrialSet> history, store_.History(node));
    std::map<std::string, const TrialSet*> latest_sets;
    for (const TrialSet& set : history) {
      if (set.suite != kImportedSuite) latest_sets[set.stack->name()] = &set;
    }
    std::vector<v1::Trial> trials;
    for (const auto& [stack, set] : latest_sets) {
      RETURN_IF_ERROR(store_.ReadTrials(*set, 1, [&](const v1::Trial& trial) {
        for (v1::Measurement& measurement : *trials.emplace_back(trial).mutable_measurements()) {
          if (measurement.samples().empty()) continue;
          measurement.set_samples(0, Median(measurement.samples()));
          measurement.mutable_samples()->Truncate(1);
        }
      }));
    }
    const bool known = registry_.Find(node).has_value();
    const absl::MutexLock lock(mutex_);
    latest_[node] = std::move(trials);
    if (!known) latest_.erase(node);
  }
  return absl::OkStatus();
}

void Exporter::CountRpc(std::string_view method, absl::StatusCode /*code*/,
                        absl::Duration /*time*/) {
  const absl::MutexLock lock(mutex_);
  ++calls_[std::string(method)];
}

void Exporter::CountIngest(const v1::Trial& trial) {
  const absl::MutexLock lock(mutex_);
  measurements_ += trial.measurements_size();
}

std::vector<prometheus::MetricFamily> Exporter::Collect() const {
  Reload().IgnoreError();
  const v1::Outcome latest_outcome = store_.LatestOutcome().value_or(v1::OUTCOME_UNSPECIFIED);
  Page page;
  for (const v1::Node& node : registry_.List()) AddNode(node, page);
  const absl::MutexLock lock(mutex_);
  for (const auto& [node, trials] : latest_) {
    for (const v1::Trial& trial : trials) AddTrial(trial, page);
  }
  for (const v1::Outcome outcome : {v1::OUTCOME_PASS, v1::OUTCOME_FAIL, v1::OUTCOME_INCONCLUSIVE}) {
    page.Set(kOutcome, {{"outcome", EnumWord(v1::Outcome_Name(outcome), "OUTCOME_")}},
             outcome == latest_outcome ? 1 : 0);
  }
  return std::move(page).Finish();
}

}  // namespace gpugate
