#ifndef GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_
#define GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/scheduler/registry.h"
#include "gpugate/v1/verdict.pb.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace gpugate {

// What /metrics shows. It keeps the latest results in memory, so a scrape never reads the store.
// Thread-safe.
class Exporter : public prometheus::Collectable {
 public:
  explicit Exporter(const Registry& registry) : registry_(registry) {}

  // Replaces the results of the trial's node and stack.
  void Observe(const v1::Trial& trial);
  void Observe(v1::Outcome outcome);

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const Registry& registry_;
  mutable absl::Mutex mutex_;
  // By node and stack name; each measurement has its median as its only sample.
  std::map<std::pair<std::string, std::string>, v1::Trial> latest_ ABSL_GUARDED_BY(mutex_);
  v1::Outcome outcome_ ABSL_GUARDED_BY(mutex_) = v1::OUTCOME_UNSPECIFIED;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_EXPORTER_EXPORTER_H_
