#ifndef GPUGATE_COORDINATOR_METRICS_METRIC_PAGE_H_
#define GPUGATE_COORDINATOR_METRICS_METRIC_PAGE_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "gpugate/v1/verdict.pb.h"
#include "prometheus/metric_family.h"

namespace gpugate {

struct Metric {
  std::string_view name;
  std::string_view help;
  prometheus::MetricType type = prometheus::MetricType::Gauge;
};

inline constexpr Metric kLeader = {"gpugate_leader",
                                   "1 if this coordinator leads, and 0 if it stands by."};

// The series of one scrape. The caller sees to it that no two are alike.
class MetricPage {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void Set(const Metric& metric, Labels labels, double value) {
    SetInUnit(metric, "", std::move(labels), value);
  }

  // For a metric that has a family for each unit, such as "_seconds". `unit` must outlive the page.
  void SetInUnit(const Metric& metric, std::string_view unit, Labels labels, double value) {
    prometheus::MetricFamily& family = families_[{metric.name, unit}];
    if (family.metric.empty()) {
      family = {.name = std::string(metric.name).append(unit),
                .help = std::string(metric.help),
                .type = metric.type};
    }
    prometheus::ClientMetric& series = family.metric.emplace_back();
    series.label = std::move(labels);
    series.gauge.value = series.counter.value = value;
  }

  // One series for each outcome, so that a change of verdict breaks no line.
  void SetOutcome(const Metric& metric, const Labels& labels, v1::Outcome outcome) {
    for (const auto each : {v1::OUTCOME_PASS, v1::OUTCOME_FAIL, v1::OUTCOME_INCONCLUSIVE}) {
      Labels all = labels;
      all.push_back({"outcome", EnumWord(v1::Outcome_Name(each), "OUTCOME_")});
      Set(metric, std::move(all), each == outcome ? 1 : 0);
    }
  }

  void MoveTo(std::vector<prometheus::MetricFamily>& families) && {
    for (auto& [name, family] : families_) families.push_back(std::move(family));
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, prometheus::MetricFamily> families_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_METRIC_PAGE_H_
