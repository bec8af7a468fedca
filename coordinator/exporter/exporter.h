#ifndef GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_
#define GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/clocks.h"
#include "coordinator/scheduler/registry.h"
#include "coordinator/store/store.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace gpugate {

// What /metrics shows. It keeps a summary of each node in memory, which it reads from the store, so
// that the same series are back after a restart. Thread-safe.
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

  // Quick, and calls nothing: it is called under the scheduler's lock.
  void MarkStale(const std::string& node, Change change = Change::kStored);
  // Reads the stale nodes again.
  absl::Status Refresh();

  void CountRpc(std::string_view method, absl::StatusCode code, absl::Duration time);
  void CountIngest(const v1::Trial& trial);

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  absl::Status Reload() const;

  Store& store_;
  const Registry& registry_;
  const Options options_;
  mutable absl::Mutex reloading_;
  mutable absl::Mutex mutex_;
  mutable std::set<std::string> stale_ ABSL_GUARDED_BY(mutex_);
  // The latest trial on each stack, by node; each measurement has its median as its only sample.
  mutable std::map<std::string, std::vector<v1::Trial>> latest_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int64_t, std::less<>> calls_ ABSL_GUARDED_BY(mutex_);
  int64_t measurements_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_
