#ifndef GPUGATE_GATE_CHANGES_H_
#define GPUGATE_GATE_CHANGES_H_

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/period.h"
#include "gate/causes.h"
#include "gate/lineage.h"
#include "gate/steps.h"

namespace gpugate {

// Finds when a fleet's results changed, and why. It takes one node at a time, and keeps only a
// number of each result.
class ChangeFinder {
 public:
  explicit ChangeFinder(Period period) : period_(period) {}

  // `runs` are oldest first. They may start before the period, to show what was normal then.
  void AddNode(const std::string& node, const std::vector<SummarisedRun>& runs,
               const std::vector<v1::StackRecord>& records);

  v1::FindChangesResponse Finish() &&;

 private:
  // One benchmark in one place, over a lineage.
  struct Track {
    const Lineage* lineage = nullptr;
    std::string gpu;
    std::vector<int> runs;  // Positions in the lineage.
    std::vector<double> costs;
    std::vector<bool> changed;  // Since the run before.
    bool failing = false;       // In the latest run that was added.
  };
  // The tracks of one benchmark on one model, which are alike in their noise.
  struct TrackFamily {
    v1::Benchmark benchmark;
    std::deque<Track> tracks;
  };

  void AddLineage(const std::vector<const SummarisedRun*>& runs, const Lineage& lineage);
  void Extend(Track& track, const v1::Benchmark& benchmark, int position,
              const v1::RunSummary::Result& result);
  static SeriesNoise NoiseOf(const TrackFamily& family);
  void FindShifts(const Track& track, const v1::Benchmark& benchmark, SeriesNoise noise);

  Period period_;
  std::deque<Lineage> lineages_;
  std::map<std::pair<std::string, std::string>, TrackFamily> families_;  // By model and benchmark.
  std::vector<Shift> shifts_;
  std::set<std::string> nodes_;  // Those with a lineage that is long enough.
  std::set<std::string> libraries_;
  std::map<std::string, std::vector<std::string>> gaps_;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_CHANGES_H_
