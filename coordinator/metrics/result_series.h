#ifndef GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_
#define GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/metrics/metric_page.h"
#include "coordinator/metrics/summary.h"

namespace gpugate {

// Of one benchmark in many places. Only those that have a baseline are in the last two lists.
struct ReadingValues {
  void Add(const NodeSummary::Reading& reading);

  std::vector<double> results;
  std::vector<double> baselines;
  std::vector<double> slowdowns;
};

// The series of what was measured: a few for each GPU and group, and all for each model.
class ResultSeries {
 public:
  // What each GPU has besides its worst slowdown.
  enum class Detail { kNothing, kHeadlines, kEverything };

  ResultSeries(Detail detail, MetricPage& page) : detail_(detail), page_(page) {}

  // The keys of `summary` must outlive this.
  void AddNode(const std::string& node, const NodeSummary& summary);
  // After the last node.
  void AddModels();

 private:
  struct OfModel {
    ReadingValues all;
    ReadingValues upgraded;
  };

  Detail detail_;
  MetricPage& page_;
  absl::flat_hash_map<const SeriesKey*, OfModel> models_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_RESULT_SERIES_H_
