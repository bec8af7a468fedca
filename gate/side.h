#ifndef GPUGATE_GATE_SIDE_H_
#define GPUGATE_GATE_SIDE_H_

#include <compare>
#include <map>
#include <memory>
#include <memory_resource>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "gate/series.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// What a measurement was made on: one GPU, the GPUs of a collective, or with none, the host.
struct Place {
  std::string node;
  std::vector<std::string> gpus;  // Sorted.

  auto operator<=>(const Place&) const = default;
};

// The trials on one side of a comparison, boiled down to what the gate reads.
class Side {
 public:
  struct PlaceResults {
    std::string model;
    SeriesByName series;
    // Of each trial, by benchmark. Equal ones are shared.
    std::map<std::string, std::vector<std::shared_ptr<const v1::Output>>> outputs;
    std::vector<v1::Rank> ranks;  // Of a collective over several GPUs, in its latest trial.

    const Series* Find(const std::string& benchmark) const { return series.Find(benchmark); }
  };

  // As its latest trial found it.
  struct NodeState {
    v1::Stack stack;
    std::vector<v1::Gpu> gpus;
    std::vector<v1::Finding> doctor_errors;
    absl::Time time;
    // For each run, the GPUs of the trial that had the fewest.
    std::map<int, std::vector<v1::Gpu>> fewest_gpus;
    // These three are over all of its trials.
    std::vector<std::pair<v1::CorrectedErrors, double>> corrected_errors;  // With their rates.
    std::set<std::string> notes;
    google::protobuf::Map<std::string, std::string> workload_libraries;

    const v1::Gpu* FindGpu(const std::string& uuid) const;
  };

  Side() = default;
  // Keeps its series in `memory`, which must outlive it and any side that it is merged into.
  explicit Side(std::pmr::memory_resource* memory) : memory_(memory) {}

  // Add a node's trials oldest first, and from one stack only. Their measurements must be
  // well formed. A new revision of a benchmark displaces the earlier ones, but not their failures.
  void Add(const v1::Trial& trial);
  // The same, for a trial that is not half of a pair.
  void Add(const TrialSummary& summary);
  // `other` must have none of this one's nodes.
  void Merge(Side other);
  void Forget(const std::string& node);
  // GPUs that the node lacked in `run` are no longer held against it once they are back.
  void ExcuseAbsences(const std::string& node, int run) { nodes_[node].fewest_gpus.erase(run); }

  const std::map<Place, PlaceResults>& places() const { return places_; }
  const std::map<std::string, NodeState>& nodes() const { return nodes_; }

  // Null if nothing was attempted there, or not that benchmark.
  const PlaceResults* Find(const Place& place) const;
  const Series* Find(const Place& place, const std::string& benchmark) const;

 private:
  void AddNodeState(const v1::Trial& trial);
  void AddOutput(const v1::Output& output, const std::string& node);
  const v1::Benchmark* Keep(const v1::Benchmark& benchmark);
  void ShareExtras(Series& series);
  PlaceResults& PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial);

  std::pmr::memory_resource* memory_ = std::pmr::get_default_resource();
  std::map<Place, PlaceResults> places_;
  std::map<std::string, NodeState> nodes_;
  // What the series' benchmarks belong to, and the latest of each name among the side's own.
  std::set<std::shared_ptr<const void>> owners_;
  std::map<std::string, const v1::Benchmark*> benchmarks_;
  CopyOnWrite<SeriesExtras> last_extras_;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_SIDE_H_
