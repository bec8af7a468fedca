#include "coordinator/metrics/exporter.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "common/base/parallel.h"
#include "common/base/steady_time.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/metrics/node_series.h"
#include "coordinator/metrics/result_series.h"
#include "coordinator/metrics/rollout_series.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace gpugate {
namespace {

// A scrape waits for this many stale nodes: a small part of Prometheus's usual 10 s.
constexpr size_t kMostAwaitedNodes = 256;
// More agents than this between two refreshes are a fleet that is coming back.
constexpr int kCrowd = 20;
// About what 10,000 nodes take. Any longer, and their fail-over would take more than 15 s.
constexpr absl::Duration kLongestHeadStart = absl::Seconds(6);
// Until it has all nodes, scrapes are waiting and little else needs the store's readers.
constexpr size_t kThreadsOfFirstLoad = 4;
constexpr int kMostFailedGates = 10;

constexpr auto kCounter = prometheus::MetricType::Counter;
constexpr Metric kStartTime = {"gpugate_start_time_seconds", "When the coordinator started."};
constexpr Metric kStaleNodes = {"gpugate_exporter_stale_nodes",
                                "Nodes whose series lag behind the store."};
constexpr Metric kOutcome = {"gpugate_gate_outcome",
                             "1 for the outcome of the latest gate that a person asked for."};
constexpr Metric kFailedGate = {"gpugate_failed_gate_timestamp_seconds",
                                "When a gate of a person's or a rollout's failed."};
constexpr Metric kQueuedEvents = {"gpugate_webhook_queued_events",
                                  "Events that the webhook has yet to take."};
constexpr Metric kDeliveredEvents = {"gpugate_webhook_delivered_events_total",
                                     "Events that it took.", kCounter};
constexpr Metric kDroppedEvents = {"gpugate_webhook_dropped_events_total",
                                   "Events that were given up on.", kCounter};
constexpr Metric kTasks = {"gpugate_tasks", "Nodes' parts of runs that have not finished."};
constexpr Metric kStoreSize = {"gpugate_store_size_bytes", "The size of the database."};
constexpr Metric kTrialBytes = {"gpugate_store_trial_bytes_total",
                                "What agents' trials have added to it.", kCounter};
constexpr Metric kCommits = {"gpugate_store_commits_total", "Transactions.", kCounter};
constexpr Metric kFailedCommits = {"gpugate_store_failed_commits_total",
                                   "Transactions that failed, as on a full disk.", kCounter};
constexpr Metric kCommitTime = {"gpugate_store_commit_seconds_total", "Time spent in transactions.",
                                kCounter};

void AddFailedGates(const std::map<int, absl::Time>& gates, MetricPage& page) {
  for (const auto& [verdict, time] : gates) {
    page.Set(kFailedGate, {{"verdict", std::to_string(verdict)}},
             static_cast<double>(absl::ToUnixSeconds(time)));
  }
}

void AddEventQueues(const std::vector<Store::EventQueue>& queues, MetricPage& page) {
  for (const Store::EventQueue& queue : queues) {
    page.Set(kQueuedEvents, {{"webhook", queue.webhook}}, queue.queued);
    page.Set(kDeliveredEvents, {{"webhook", queue.webhook}}, queue.delivered);
    page.Set(kDroppedEvents, {{"webhook", queue.webhook}}, queue.dropped);
  }
}

void AddStoreStats(const Store::Stats& stats, MetricPage& page) {
  page.Set(kTasks, {{"state", "queued"}}, stats.queued_tasks);
  page.Set(kTasks, {{"state", "running"}}, stats.running_tasks);
  page.Set(kStoreSize, {}, static_cast<double>(stats.bytes));
  page.Set(kTrialBytes, {}, static_cast<double>(stats.trial_bytes));
  page.Set(kCommits, {}, static_cast<double>(stats.commits));
  page.Set(kFailedCommits, {}, static_cast<double>(stats.failed_commits));
  page.Set(kCommitTime, {}, absl::ToDoubleSeconds(stats.commit_time));
}

// prometheus-cpp holds a whole scrape in memory, at 800 bytes a series. With headlines, 80,000 GPUs
// would take a gigabyte, and most of Prometheus's time-out.
ResultSeries::Detail DetailFor(const std::vector<v1::Node>& nodes) {
  constexpr int kMostGpusWithHeadlines = 20'000;
  int gpus = 0;
  for (const v1::Node& node : nodes) gpus += node.inventory().gpus_size();
  return gpus <= kMostGpusWithHeadlines ? ResultSeries::Detail::kHeadlines
                                        : ResultSeries::Detail::kNothing;
}

// What cannot be read is left out, and the rest of the scrape goes on.
template <typename T>
bool Readable(const absl::StatusOr<T>& result) {
  LOG_IF(WARNING, !result.ok()) << "some metrics are missing: " << result.status().message();
  return result.ok();
}

}  // namespace

struct Exporter::Counters {
  prometheus::Family<prometheus::Counter>& Count(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& rpcs = Count("gpugate_rpcs_total", "Finished calls.");
  prometheus::Family<prometheus::Histogram>& rpc_times = prometheus::BuildHistogram()
                                                             .Name("gpugate_rpc_duration_seconds")
                                                             .Help("How long calls took.")
                                                             .Register(registry);
  prometheus::Counter& trials =
      Count("gpugate_ingested_trials_total", "Trials that agents have reported.").Add({});
  prometheus::Counter& measurements =
      Count("gpugate_ingested_measurements_total", "Measurements in those trials.").Add({});
};

Exporter::Exporter(Store& store, const Registry& registry, Options options)
    : store_(store),
      registry_(registry),
      options_(std::move(options)),
      start_time_(options_.clocks.wall()),
      counters_(std::make_unique<Counters>()),
      summariser_(store) {
  ListNodes();
}

Exporter::~Exporter() = default;

void Exporter::MarkStale(const std::string& node, Change change) {
  const absl::MutexLock lock(mutex_);
  if (change == Change::kStored || !entries_.contains(node)) stale_.insert(node);
  if (change == Change::kAttached) ++arrivals_;
}

absl::Status Exporter::Refresh() {
  if (arrivals_.exchange(0) > kCrowd) return absl::OkStatus();
  return Reload([this] { return arrivals_ > kCrowd; });
}

void Exporter::LoadBeforeAgentsReturn() {
  const absl::Time deadline = SteadyNow() + kLongestHeadStart;
  Reload([&] { return SteadyNow() > deadline; }).IgnoreError();  // Refresh reports it.
}

absl::Status Exporter::Reload(absl::FunctionRef<bool()> must_give_way) const {
  const absl::MutexLock reloading(reloading_);
  std::vector<std::string> batch;
  size_t threads = 1;
  {
    const absl::MutexLock lock(mutex_);
    batch.assign(stale_.begin(), stale_.end());
    stale_.clear();
    reloads_left_ = batch.size();
    if (!loaded_) threads = kThreadsOfFirstLoad;
  }
  summariser_.StartBatch();
  std::vector<absl::Status> statuses(batch.size());
  std::atomic<bool> gave_way = false;
  ForEachOnThreads(batch.size(), threads, [&](size_t i) {
    const bool is_put_off = gave_way || must_give_way();
    if (is_put_off) {
      gave_way = true;
    } else {
      statuses[i] = ReloadNode(batch[i]);
    }
    const absl::MutexLock lock(mutex_);
    --reloads_left_;
    if (is_put_off || !statuses[i].ok()) stale_.insert(batch[i]);
  });
  const absl::MutexLock lock(mutex_);
  loaded_ |= !gave_way;
  const auto failed = std::ranges::find(statuses, false, &absl::Status::ok);
  return failed == statuses.end() ? absl::OkStatus() : *failed;
}

absl::Status Exporter::ReloadNode(const std::string& node) const {
  if (!registry_.Find(node)) {
    const absl::MutexLock lock(mutex_);
    entries_.erase(node);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(NodeSummary summary, summariser_.Summarise(node));
  const absl::MutexLock lock(mutex_);
  entries_[node].summary = std::make_shared<NodeSummary>(std::move(summary));
  return absl::OkStatus();
}

std::vector<v1::Node> Exporter::ListNodes() const {
  std::vector<v1::Node> nodes;
  std::vector<std::string> digests;
  registry_.ForEach([&](const Registry::Member& member) {
    if (!member.node.has_last_seen_time()) return;
    nodes.push_back(member.node);
    digests.push_back(member.stack_digest);
  });
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto [entry, is_new] = entries_.try_emplace(nodes[i].name());
    if (std::exchange(entry->second.stack_digest, digests[i]) != digests[i] || is_new)
      stale_.insert(nodes[i].name());
  }
  return nodes;
}

void Exporter::SetPagesUrl(const std::string& url) {
  prometheus::BuildGauge()
      .Name("gpugate_pages_info")
      .Help("1, with the address of the coordinator's pages.")
      .Register(counters_->registry)
      .Add({{"url", url}})
      .Set(1);
}

void Exporter::SetCertificateExpiry(absl::Time time) {
  prometheus::BuildGauge()
      .Name("gpugate_certificate_expiry_timestamp_seconds")
      .Help("When the coordinator's certificate expires.")
      .Register(counters_->registry)
      .Add({})
      .Set(static_cast<double>(absl::ToUnixSeconds(time)));
}

void Exporter::CountRpc(std::string_view method, absl::StatusCode code, absl::Duration time) {
  const std::string name(method);
  counters_->rpcs.Add({{"method", name}, {"code", absl::StatusCodeToString(code)}}).Increment();
  counters_->rpc_times
      .Add({{"method", name}}, prometheus::Histogram::BucketBoundaries{0.001, 0.01, 0.1, 1, 5, 30})
      .Observe(absl::ToDoubleSeconds(time));
}

void Exporter::CountIngest(const v1::Trial& trial) {
  counters_->trials.Increment();
  counters_->measurements.Increment(trial.measurements_size());
}

std::vector<prometheus::MetricFamily> Exporter::Collect() const {
  const std::vector<v1::Node> nodes = ListNodes();
  bool wait = false;
  {
    const absl::MutexLock lock(mutex_);
    wait = !loaded_ || stale_.size() + reloads_left_ <= kMostAwaitedNodes;
  }
  if (wait) Reload([] { return false; }).IgnoreError();  // Refresh reports it.

  MetricPage page;
  std::vector<std::shared_ptr<const NodeSummary>> summaries(nodes.size(),
                                                            std::make_shared<NodeSummary>());
  {
    const absl::MutexLock lock(mutex_);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const auto entry = entries_.find(nodes[i].name());
      if (entry != entries_.end() && entry->second.summary != nullptr)
        summaries[i] = entry->second.summary;
    }
    page.Set(kStaleNodes, {}, static_cast<double>(stale_.size() + reloads_left_));
  }

  std::map<std::string, v1::Outcome> in_rollouts;
  if (auto outcomes = AddRolloutSeries(store_, page); Readable(outcomes))
    in_rollouts = *std::move(outcomes);
  const absl::Time now = options_.clocks.wall();
  ResultSeries results(
      options_.export_everything ? ResultSeries::Detail::kEverything : DetailFor(nodes), page);
  for (size_t i = 0; i < nodes.size(); ++i) {
    AddNodeSeries(nodes[i], *summaries[i], in_rollouts[nodes[i].name()], now, page);
    results.AddNode(nodes[i].name(), *summaries[i]);
  }
  results.AddModels();

  if (const auto run = store_.LatestLinksRun(); Readable(run)) {
    const auto exists = [&](const std::string& node) {
      return std::ranges::binary_search(nodes, node, {}, &v1::Node::name);
    };
    AddLinkSeries(run->value_or(v1::Run()).links(), exists, page);
  }
  if (const auto outcome = store_.LatestOutcome(); Readable(outcome))
    page.SetOutcome(kOutcome, {}, *outcome);
  if (const auto gates = store_.FailedGates(kMostFailedGates); Readable(gates))
    AddFailedGates(*gates, page);
  if (const auto queues = store_.EventQueues(); Readable(queues)) AddEventQueues(*queues, page);
  if (const auto stats = store_.GetStats(); Readable(stats)) AddStoreStats(*stats, page);
  page.Set(kLeader, {}, 1);
  page.Set(kStartTime, {}, static_cast<double>(absl::ToUnixSeconds(start_time_)));

  std::vector<prometheus::MetricFamily> families = counters_->registry.Collect();
  std::move(page).MoveTo(families);
  return families;
}

}  // namespace gpugate
