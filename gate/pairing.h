// Finds what each candidate series is to be compared with.

#ifndef GPUGATE_GATE_PAIRING_H_
#define GPUGATE_GATE_PAIRING_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gate/evidence.h"
#include "gate/remarks.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// The baseline, as seen from the candidate. Not thread-safe.
class BaselineIndex {
 public:
  // `sides` must outlive the index.
  explicit BaselineIndex(const Sides& sides);

  // The baseline's results for the same GPUs, even if they were in another node then. May be null.
  const Side::PlaceResults* Own(const Place& candidate) const;

  // The benchmarks that every GPU of a model has a result for.
  std::vector<const Series*> CommonTo(const std::string& model) const;

  // The usable baseline series of every GPU of a model.
  std::vector<const Series*> Peers(const std::string& model, const v1::Benchmark& benchmark) const;

 private:
  struct Model {
    size_t places = 0;
    std::map<std::string_view, std::vector<const Series*>> series;  // By benchmark.
  };

  const Model& ModelNamed(const std::string& name) const;

  const Sides& sides_;
  // Baseline places that the candidate lacks. Null where several have the same GPU ids, as happens
  // in files that number each node's GPUs from zero.
  std::map<std::vector<std::string>, const Side::PlaceResults*> moved_;
  mutable std::map<std::string, Model> models_;  // Made on first use, which most gates never reach.
};

// One benchmark in one place, with enough trials on both sides to compare.
struct Pair {
  const Place* place = nullptr;
  const Series* candidate = nullptr;
  const Series* baseline = nullptr;  // Null for a GPU that is compared with its model.
  const v1::Waiver* waiver = nullptr;
};

// The pairs of one benchmark on one GPU model, which are judged together as well as one by one.
struct Cohort {
  std::string stack;
  std::string model;
  v1::Benchmark benchmark;  // With the baseline's tolerance: a candidate cannot loosen its own.
  std::vector<Pair> pairs;  // By node.
  std::optional<Population> peers;  // Set if the pairs have no baseline of their own.
  const Sides* sides = nullptr;
  const v1::Waiver* waiver = nullptr;  // One that covers the model as a whole.
  bool has_chosen_tolerance = false;   // By the operator, rather than the benchmark's own.
  // Each candidate trial was made together with one of the baseline. A pair's two series are then
  // lined up trial by trial.
  bool paired = false;
  // Each pair's candidate has the trials of every look.
  bool sequential = false;
  std::optional<double> allowed_difference;      // By the policy, if it is judged by difference.
  std::vector<std::shared_ptr<Series>> derived;  // The pairs' series that no Side has.
};

// Also notes in `verdict` each series with results that cannot be compared, and why.
std::vector<Cohort> FormCohorts(const Evidence& evidence, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_PAIRING_H_
