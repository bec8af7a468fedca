#ifndef GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_
#define GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/metrics/summary.h"

namespace gpugate {

// The series of what was measured: a few for each GPU and group, and all for each model.
class ResultSeries {
 public:
  // What each GPU has besides its worst slowdown.
  enum class Detail { kNothing, kHeadlines, kEverything };

  ResultSeries(Detail detail, MetricPage& page) : detail_(detail), page_(page) {}

  // `summary` must outlive this.
  void AddNode(const std::string& node, const NodeSummary& summary);
  // After the last node.
  void AddModels();

 private:
  Detail detail_;
  MetricPage& page_;
  absl::flat_hash_map<const SeriesKey*, std::vector<const NodeSummary::Reading*>> readings_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_
