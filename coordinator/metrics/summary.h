#ifndef GPUGATE_COORDINATOR_METRICS_SUMMARY_H_
#define GPUGATE_COORDINATOR_METRICS_SUMMARY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "common/model/collective.h"
#include "coordinator/store/store.h"

namespace gpugate {

// One benchmark on one kind of hardware and one named stack. The fleet has few, and shares them.
struct SeriesKey {
  std::string stack;
  std::string model;  // Of each GPU, or "host".
  int ranks = 0;      // Its GPUs: none for the host, and several only for a collective.
  int nodes = 1;
  v1::Benchmark benchmark;
  std::optional<Collective> collective;
};

// What the store holds of one node, boiled down to what is exported.
struct NodeSummary {
  struct Reading {
    const SeriesKey* key = nullptr;
    double value = 0;
    double baseline = 0;    // Zero if there is none to compare with.
    uint32_t place = 0;     // In `places`.
    bool upgraded = false;  // Its baseline ran on other versions or settings.

    // Extra time for the same work. Needs a baseline.
    double Slowdown() const {
      return (key->benchmark.better() == v1::BETTER_HIGHER ? baseline / value : value / baseline) -
             1;
    }
  };
  // One named stack, over the latest run of each suite. The stacks live as long as the store.
  struct StackState {
    const v1::Stack* latest = nullptr;
    const v1::Stack* baseline = nullptr;  // May be null.
    absl::Time trial_time;
    int failed_results = 0;  // In each run's latest trial.
    int wrong_results = 0;   // In any of its trials.
  };
  struct Slot {
    std::string uuid;
    std::string pci_bus_id;
  };

  // A GPU's UUID, or the name of a group.
  std::vector<std::string> places;
  // No two have the same stack, benchmark, place and number of ranks.
  std::vector<Reading> readings;
  std::map<std::string, StackState> stacks;
  // Those of its newest baseline; without one, of its latest trial.
  std::vector<Slot> expected_gpus;

  // The worst among the latest verdicts that schedules gave on each stack and suite.
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  std::map<std::pair<std::string, std::string>, double> regressions;  // By stack and benchmark.

  std::optional<absl::Time> first_seen;
  std::optional<absl::Time> stack_change;
};

// Reads summaries, whose keys live as long as it does. Thread-safe.
class Summariser {
 public:
  explicit Summariser(Store& store) : store_(store) {}

  // Forgets what it has learnt of runs. Call it once the nodes to summarise are chosen.
  void StartBatch();
  absl::StatusOr<NodeSummary> Summarise(const std::string& node);

 private:
  class Builder;
  using SeriesKeys = absl::node_hash_map<std::string, SeriesKey>;  // By benchmark.

  absl::StatusOr<bool> HasFailures(const TrialSet& set) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<int> CountWrongResults(const TrialSet& set);
  // For each attempt. `shapes` has a key without a benchmark for each of the trial's places.
  std::vector<const SeriesKey*> KeysOf(const TrialSummary& trial,
                                       const std::vector<const SeriesKey*>& shapes)
      ABSL_LOCKS_EXCLUDED(mutex_);

  Store& store_;
  absl::Mutex mutex_;
  // By stack, model, ranks and nodes.
  std::map<std::tuple<std::string, std::string, int, int>, SeriesKeys> keys_
      ABSL_GUARDED_BY(mutex_);
  // By run and group.
  std::map<std::pair<int, int>, absl::flat_hash_set<std::string>> failing_nodes_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_METRICS_SUMMARY_H_
