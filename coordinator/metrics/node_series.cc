#include "coordinator/metrics/node_series.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "common/model/suites.h"

namespace gpugate {
namespace {

using Labels = MetricPage::Labels;

constexpr Metric kUp = {"gpugate_node_up", "Whether the node's agent is connected."};
constexpr Metric kBusy = {"gpugate_node_busy", "Whether the agent last turned work down for now."};
constexpr Metric kLastSeen = {"gpugate_node_last_seen_timestamp_seconds",
                              "When the agent was last heard from."};
constexpr Metric kUnmeasured = {"gpugate_node_unmeasured_seconds",
                                "Since the node's latest trial started, or since it registered."};
constexpr Metric kNodeInfo = {"gpugate_node_info", "The versions that the node has now."};
constexpr Metric kStackChange = {"gpugate_node_stack_change_timestamp_seconds",
                                 "When the node's versions or GPU settings last changed."};
constexpr Metric kCudaBroken = {"gpugate_node_cuda_broken", "Whether CUDA fails to start."};
constexpr Metric kFinding = {"gpugate_doctor_finding", "Something wrong with the default stack."};
constexpr Metric kGpuInfo = {"gpugate_gpu_info", "A GPU that the node reports."};
constexpr Metric kGpuLost = {"gpugate_gpu_lost", "A GPU of the baseline whose slot is now empty."};

constexpr Metric kStackInfo = {"gpugate_stack_info", "The versions that the latest trial ran on."};
constexpr Metric kBaselineInfo = {"gpugate_baseline_info",
                                  "The versions that the baseline ran on."};
constexpr Metric kTrialTime = {"gpugate_trial_timestamp_seconds", "When the latest trial started."};
constexpr Metric kFailures = {
    "gpugate_failed_results",
    "Results of each suite's latest trial that were wrong, crashed, hung or failed."};
constexpr Metric kWrong = {"gpugate_wrong_results",
                           "Wrong results in any trial of each suite's latest run."};

constexpr Metric kNodeOutcome = {
    "gpugate_node_outcome",
    "1 for the worst of the latest verdicts of its schedules and its rollout."};
constexpr Metric kRegression = {"gpugate_node_regression_ratio",
                                "The slowdown of a benchmark that failed such a verdict."};

constexpr Metric kLinksState = {"gpugate_links_node_state",
                                "What the latest run of the suite links made of the node."};
constexpr Metric kLinksSlowdown = {"gpugate_links_slowdown_ratio",
                                   "A slow pair of that run, against a healthy one."};

double Seconds(absl::Time time) { return static_cast<double>(absl::ToUnixSeconds(time)); }

Labels WithVersions(Labels labels, const v1::Stack& stack) {
  for (const char* component : {"driver", "libcuda", "cuda", "cublas", "cudnn", "nccl"}) {
    const auto version = stack.versions().find(component);
    if (version != stack.versions().end()) labels.push_back({component, version->second});
  }
  return labels;
}

void AddGpus(const v1::Node& node, const NodeSummary& summary, MetricPage& page) {
  const auto& gpus = node.inventory().gpus();
  std::set<std::string_view> uuids;
  for (const v1::Gpu& gpu : gpus) {
    if (!uuids.insert(gpu.uuid()).second) continue;
    page.Set(kGpuInfo,
             {{"node", node.name()},
              {"UUID", gpu.uuid()},
              {"model", gpu.model()},
              {"vbios", gpu.vbios()}},
             1);
  }
  // A broken driver hides every GPU, and says nothing of any.
  if (gpus.empty() && !node.inventory().cuda_error().empty()) return;
  for (const auto& [uuid, slot] : summary.expected_gpus) {
    const bool replaced = !slot.empty() && std::ranges::any_of(gpus, [&](const v1::Gpu& gpu) {
      return gpu.pci_bus_id() == slot &&
             std::ranges::count(summary.expected_gpus, gpu.uuid(), &NodeSummary::Slot::uuid) == 0;
    });
    if (uuids.insert(uuid).second && !replaced)
      page.Set(kGpuLost, {{"node", node.name()}, {"UUID", uuid}, {"pci_bus_id", slot}}, 1);
  }
}

void AddFindings(const v1::Node& node, MetricPage& page) {
  std::set<std::tuple<std::string, std::string, v1::Severity>> findings;
  for (const v1::InstalledStack& stack : node.inventory().stacks()) {
    if (stack.name() != kDefaultStack) continue;
    for (const v1::Finding& finding : stack.findings())
      findings.emplace(finding.id(), finding.subject(), finding.severity());
  }
  for (const auto& [id, subject, severity] : findings) {
    page.Set(kFinding,
             {{"node", node.name()},
              {"finding", id},
              {"subject", subject},
              {"severity", EnumWord(v1::Severity_Name(severity), "SEVERITY_")}},
             1);
  }
}

void AddTrials(const std::string& node, const NodeSummary& summary, absl::Time now,
               MetricPage& page) {
  std::optional<absl::Time> measured;
  for (const auto& [stack, state] : summary.stacks) {
    const Labels where = {{"node", node}, {"stack", stack}};
    page.Set(kStackInfo, WithVersions(where, *state.latest), 1);
    if (state.baseline != nullptr) page.Set(kBaselineInfo, WithVersions(where, *state.baseline), 1);
    page.Set(kTrialTime, where, Seconds(state.trial_time));
    page.Set(kFailures, where, state.failed_results);
    page.Set(kWrong, where, state.wrong_results);
    measured = std::max(measured.value_or(state.trial_time), state.trial_time);
  }
  const absl::Time since = measured.value_or(summary.first_seen.value_or(now));
  page.Set(kUnmeasured, {{"node", node}}, std::max(Seconds(now) - Seconds(since), 0.0));
}

}  // namespace

void AddNodeSeries(const v1::Node& node, const NodeSummary& summary, v1::Outcome in_rollout,
                   absl::Time now, MetricPage& page) {
  const v1::Inventory& inventory = node.inventory();
  const Labels where = {{"node", node.name()}};
  page.Set(kUp, where, node.online() ? 1 : 0);
  page.Set(kBusy, where, node.busy().empty() ? 0 : 1);
  page.Set(kLastSeen, where, static_cast<double>(node.last_seen_time().seconds()));
  page.Set(kCudaBroken, where, inventory.cuda_error().empty() ? 0 : 1);
  page.Set(kNodeInfo,
           WithVersions({{"node", node.name()},
                         {"model", inventory.gpus().empty() ? "" : inventory.gpus(0).model()},
                         {"agent_version", node.agent_version()}},
                        inventory.default_stack()),
           1);
  if (summary.stack_change) page.Set(kStackChange, where, Seconds(*summary.stack_change));
  AddGpus(node, summary, page);
  AddFindings(node, page);
  AddTrials(node.name(), summary, now, page);

  const bool rollout_decides =
      in_rollout != v1::OUTCOME_UNSPECIFIED && summary.outcome != v1::OUTCOME_FAIL;
  page.SetOutcome(kNodeOutcome, where, rollout_decides ? in_rollout : summary.outcome);
  for (const auto& [what, slowdown] : summary.regressions) {
    page.Set(kRegression,
             {{"node", node.name()}, {"stack", what.first}, {"benchmark", what.second}}, slowdown);
  }
}

void AddLinkSeries(const v1::LinkReport& report, absl::FunctionRef<bool(const std::string&)> exists,
                   MetricPage& page) {
  for (const auto& [state, nodes] : {std::pair{"slow", &report.slow_nodes()},
                                     {"undecided", &report.undecided_nodes()},
                                     {"healthy", &report.healthy_nodes()}}) {
    for (const std::string& node : *nodes) {
      if (exists(node)) page.Set(kLinksState, {{"node", node}, {"state", state}}, 1);
    }
  }
  std::map<std::pair<std::string, std::string>, double> worst;
  for (const auto* pairs : {&report.slow_links(), &report.slow_pairs()}) {
    for (const v1::SlowPair& pair : *pairs) {
      if (pair.nodes_size() != 2 || !std::ranges::all_of(pair.nodes(), exists)) continue;
      double& slowdown = worst[std::minmax(pair.nodes(0), pair.nodes(1))];
      slowdown = std::max(slowdown, pair.has_slowdown() ? pair.slowdown()
                                                        : std::numeric_limits<double>::infinity());
    }
  }
  for (const auto& [nodes, slowdown] : worst)
    page.Set(kLinksSlowdown, {{"node", nodes.first}, {"peer", nodes.second}}, slowdown);
}

}  // namespace gpugate
