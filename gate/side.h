#ifndef GPUGATE_GATE_SIDE_H_
#define GPUGATE_GATE_SIDE_H_

#include <cmath>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "gate/statistics.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// What a measurement was made on: one GPU, the GPUs of a collective, or with none, the host.
struct Place {
  std::string node;
  std::vector<std::string> gpus;  // Sorted.

  auto operator<=>(const Place&) const = default;
};

// The mean of a clock's readings. Zero stands for no reading.
class MeanClock {
 public:
  void Add(int megahertz) {
    if (megahertz <= 0) return;
    sum_ += megahertz;
    ++readings_;
  }
  double megahertz() const { return readings_ > 0 ? sum_ / readings_ : 0; }

 private:
  double sum_ = 0;
  int readings_ = 0;
};

// The state of the GPU over a series.
struct ConditionsSeen {
  MeanClock sm_clock;
  MeanClock counted_sm_clock;
  MeanClock memory_clock;
  int pcie_width = 0;  // The widest, since an idle link may narrow.
  std::set<std::string> throttle_reasons;
  std::set<std::string> transports;
};

// One trial's half of a pair.
struct PairHalf {
  uint64_t pair = 0;
  int run = 0;
  double tolerance = 0;       // Zero unless its samples were taken in turns with the other half's.
  std::vector<double> costs;  // Of each sample.
};

// How fast the host was over a series.
class HostPace {
 public:
  void Add(double seconds, double cost_taken_out);

  bool known() const { return trials_ > 0; }
  double seconds() const { return known() ? std::exp(log_sum_ / trials_) : 0; }
  // What to add to the series' mean cost to get the one that was measured.
  double cost() const { return known() ? cost_sum_ / trials_ : 0; }

 private:
  float log_sum_ = 0;
  float cost_sum_ = 0;
  int trials_ = 0;
};

// Every attempt at one benchmark in one place.
struct Series {
  v1::Benchmark benchmark;
  // Their costs are those of a host at one standard pace, where the pace was measured.
  std::vector<Observation> observations;
  HostPace pace;
  std::vector<PairHalf> halves;
  ConditionsSeen conditions;
  int attempts = 0;
  int failures = 0;
  std::vector<int> failed_runs;
  // Of the first failure; failing that, of a skip.
  v1::Status status = v1::STATUS_OK;
  std::string message;
};

// The trials on one side of a comparison, boiled down to what the gate reads.
class Side {
 public:
  struct PlaceResults {
    std::string model;
    std::map<std::string, Series> series;  // By benchmark.
    // Of each trial, by benchmark. Equal ones are shared.
    std::map<std::string, std::vector<std::shared_ptr<const v1::Output>>> outputs;
    std::vector<v1::Rank> ranks;  // Of a collective over several GPUs, in its latest trial.

    const Series* Find(const std::string& benchmark) const;
  };

  // As its latest trial found it.
  struct NodeState {
    v1::Stack stack;
    std::vector<v1::Gpu> gpus;
    std::vector<v1::Finding> doctor_errors;
    absl::Time time;
    // For each run, the GPUs of the trial that had the fewest.
    std::map<int, std::vector<v1::Gpu>> fewest_gpus;
    // These two are over all of its trials.
    std::set<std::string> notes;
    google::protobuf::Map<std::string, std::string> workload_libraries;

    const v1::Gpu* FindGpu(const std::string& uuid) const;
  };

  // Add a node's trials oldest first, and from one stack only. Their measurements must be
  // well formed. A new revision of a benchmark displaces the earlier ones, but not their failures.
  void Add(const v1::Trial& trial);
  void Forget(const std::string& node);
  // GPUs that the node lacked in `run` are no longer held against it once they are back.
  void ExcuseAbsences(const std::string& node, int run) { nodes_[node].fewest_gpus.erase(run); }

  const std::map<Place, PlaceResults>& places() const { return places_; }
  const std::map<std::string, NodeState>& nodes() const { return nodes_; }

  // Null if the benchmark was never attempted there.
  const Series* Find(const Place& place, const std::string& benchmark) const;

 private:
  void AddOutput(const v1::Output& output, const std::string& node);
  PlaceResults& PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial);

  std::map<Place, PlaceResults> places_;
  std::map<std::string, NodeState> nodes_;
};

// Whether results of the two may be compared.
bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b);

// Between a value in the benchmark's unit and its cost. One that is judged by difference is its own
// cost.
double CostOf(double value, const v1::Benchmark& benchmark);
double ValueOf(double cost, const v1::Benchmark& benchmark);

}  // namespace gpugate

#endif  // GPUGATE_GATE_SIDE_H_
