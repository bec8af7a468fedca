#ifndef GPUGATE_COORDINATOR_METRICS_EXPORTER_H_
#define GPUGATE_COORDINATOR_METRICS_EXPORTER_H_

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "common/base/clocks.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/metrics/summary.h"
#include "coordinator/store/store.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace gpugate {

// What /metrics shows; docs/monitoring.md lists it. It keeps a summary of each node in memory,
// which it reads from the store, so that the same series are back after a restart. Thread-safe.
class Exporter : public prometheus::Collectable {
 public:
  struct Options {
    bool export_everything = false;  // Every benchmark of every GPU.
    Clocks clocks;
  };

  enum class Change {
    kStored,    // Its trials, baselines or verdicts; or it was removed.
    kAttached,  // Matters only for a node that the exporter does not have, such as a removed one.
  };

  // Every node starts stale. `store` and `registry` must outlive the exporter.
  Exporter(Store& store, const Registry& registry, Options options);
  ~Exporter() override;

  // Quick, and calls nothing: it is called under the scheduler's lock.
  void MarkStale(const std::string& node, Change change = Change::kStored);
  // Reads the stale nodes again. One that cannot be read stays stale, and holds up no other. It
  // stands aside while many agents connect, since their handshakes need the processor more.
  absl::Status Refresh();
  // Does the same for up to six seconds. A fleet's handshakes would make it several times slower,
  // and the first scrape has to wait for it.
  void LoadBeforeAgentsReturn();

  // For dashboards and alerts to link to.
  void SetPagesUrl(const std::string& url);
  void SetCertificateExpiry(absl::Time time);

  void CountRpc(std::string_view method, absl::StatusCode code, absl::Duration time);
  void CountIngest(const v1::Trial& trial);

  // Waits until every node has been read once. After that, it waits for a few stale nodes, but
  // shows many as they were.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  struct Counters;
  struct Entry {
    std::string stack_digest;
    std::shared_ptr<const NodeSummary> summary;  // Null until it has been read.
  };

  absl::Status Reload(absl::FunctionRef<bool()> must_give_way) const
      ABSL_LOCKS_EXCLUDED(reloading_, mutex_);
  absl::Status ReloadNode(const std::string& node) const ABSL_LOCKS_EXCLUDED(mutex_);
  // Those that have had an agent. Marks the ones whose stack has changed as stale.
  std::vector<v1::Node> ListNodes() const ABSL_LOCKS_EXCLUDED(mutex_);

  Store& store_;
  const Registry& registry_;
  const Options options_;
  const absl::Time start_time_;
  const std::unique_ptr<Counters> counters_;
  std::atomic<int> arrivals_ = 0;  // Since the last refresh.

  // prometheus-cpp's Collect is const, and these are its cache.
  mutable absl::Mutex reloading_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable Summariser summariser_;
  mutable absl::Mutex mutex_;
  mutable absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  mutable std::set<std::string> stale_ ABSL_GUARDED_BY(mutex_);
  mutable size_t reloads_left_ ABSL_GUARDED_BY(mutex_) = 0;  // Of the batch under way.
  mutable bool loaded_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_EXPORTER_H_
