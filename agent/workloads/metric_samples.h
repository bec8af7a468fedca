#ifndef GPUGATE_AGENT_WORKLOADS_METRIC_SAMPLES_H_
#define GPUGATE_AGENT_WORKLOADS_METRIC_SAMPLES_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/units.h"
#include "gpugate/runner/v1/runner.pb.h"
#include "re2/re2.h"

namespace gpugate {

// Gathers the samples that a workload prints or writes, and makes measurements of them.
class MetricSamples {
 public:
  // `workload` has passed CheckWorkload, and must outlive this.
  explicit MetricSamples(const runner::v1::Workload& workload);

  void ReadLine(std::string_view line);
  void ReadResultsFile(const std::string& path);

  // Adds the measurements, and notes on what could not be read.
  void ReportTo(runner::v1::WorkloadResult& result) const;

 private:
  struct Metric {
    std::string unit;
    v1::Better better = v1::BETTER_UNCHANGED;
    bool is_of_steps = true;  // Its first samples are a warm-up.
    std::vector<double> samples;
    v1::Status status = v1::STATUS_OK;
    std::string message;
  };

  // Null past the limit on metrics.
  Metric* Find(const std::string& name);
  void Add(const std::string& name, std::string_view value, const Unit& unit);
  void Report(const std::string& name, const Metric& metric,
              runner::v1::WorkloadResult& result) const;

  const runner::v1::Workload& workload_;
  std::vector<std::pair<std::unique_ptr<RE2>, Unit>> patterns_;  // Of the workload's metrics.
  std::map<std::string, Metric> metrics_;
  std::map<std::string, Unit, std::less<>> units_;  // By how they were written.
  std::string unread_line_;
  std::set<std::string> notes_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_METRIC_SAMPLES_H_
