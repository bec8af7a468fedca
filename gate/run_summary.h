#ifndef GPUGATE_GATE_RUN_SUMMARY_H_
#define GPUGATE_GATE_RUN_SUMMARY_H_

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/model/selectors.h"
#include "common/model/trial_summary.h"
#include "gpugate/v1/analysis.pb.h"

namespace gpugate {

// What outliers and changes are found in.
struct SummarisedRun {
  TrialSet set;
  v1::RunSummary summary;
};

// Makes the summary of one node's trials of one run, which must be well formed.
class RunSummariser {
 public:
  // Oldest first.
  void Add(const v1::Trial& trial);
  void Add(const TrialSummary& trial);
  v1::RunSummary Finish() &&;

 private:
  struct Attempts {
    std::vector<Attempt> measured;
    std::string failure;
  };

  void AddFacts(const v1::Trial& trial);
  void Add(Attempt attempt, int benchmark, int place);
  int IndexOf(const v1::Benchmark& benchmark);
  int PlaceIndexOf(const v1::Measurement& measurement, const v1::Trial& trial);

  v1::RunSummary summary_;
  std::map<std::string, int> benchmarks_;
  std::map<std::vector<std::string>, int> places_;
  std::vector<std::map<int, Attempts>> attempts_;  // By benchmark and place.
  // What those point into.
  std::vector<std::shared_ptr<const TrialLayout>> layouts_;
  std::deque<v1::Measurement> measurements_;
};

// Equal for two benchmarks exactly when their results may be compared.
std::string ComparisonKey(const v1::Benchmark& benchmark);

// The smallest slowdown that is taken for more than the host's noise. Transfers are steadier than
// their tolerance, which has to cover a busy host.
double LeastHostSlowdown(const v1::Benchmark& benchmark);

}  // namespace gpugate

#endif  // GPUGATE_GATE_RUN_SUMMARY_H_
