#ifndef GPUGATE_GATE_SIDE_H_
#define GPUGATE_GATE_SIDE_H_

#include <compare>
#include <map>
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
  std::set<std::string> throttle_reasons;
  std::set<std::string> transports;
};

// Every attempt at one benchmark in one place.
struct Series {
  v1::Benchmark benchmark;
  std::vector<Observation> observations;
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
  PlaceResults& PlaceOf(const v1::Measurement& measurement, const v1::Trial& trial);

  std::map<Place, PlaceResults> places_;
  std::map<std::string, NodeState> nodes_;
};

// Whether results of the two may be compared.
bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b);

// Between a value in the benchmark's unit and its cost.
double CostOf(double value, const v1::Benchmark& benchmark);
double ValueOf(double cost, const v1::Benchmark& benchmark);

}  // namespace gpugate

#endif  // GPUGATE_GATE_SIDE_H_
