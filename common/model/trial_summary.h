#ifndef GPUGATE_COMMON_MODEL_TRIAL_SUMMARY_H_
#define GPUGATE_COMMON_MODEL_TRIAL_SUMMARY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/copy_on_write.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Between a value in the benchmark's unit and its cost, which is the logarithm of the time that a
// fixed amount of work takes. One that is judged by difference is its own cost.
double CostOf(double value, const v1::Benchmark& benchmark);
double ValueOf(double cost, const v1::Benchmark& benchmark);

// A measurement without its samples.
struct Attempt {
  // Its benchmark, status, limit and transports, and why it was skipped.
  const v1::Measurement* kind = nullptr;
  // Any other message, and its throttle reasons. It may be the same as `kind`.
  const v1::Measurement* details = nullptr;
  double median = 0;
  // The host's pace beside the samples, or zero, and the part of their cost that it explains.
  double pace = 0;
  double pace_cost = 0;
  int sm_clock_mhz = 0;
  int memory_clock_mhz = 0;
  int counted_sm_clock_mhz = 0;
  int pcie_width = 0;
  int temperature_celsius = 0;
  int power_watts = 0;
  // If `kind` has a fingerprint.
  uint64_t digest = 0;
  float error = 0;
};

// It points into `measurement`, which must be well formed.
Attempt AttemptOf(const v1::Measurement& measurement);

// Without the timeline and the host's paces.
v1::Conditions ConditionsOf(const Attempt& attempt);

// Numbers the names from zero, as they are first added.
class NumberedNames {
 public:
  uint32_t Add(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size());
    if (is_new) in_order_.insert(*entry);
    return entry->second;
  }
  std::optional<uint32_t> Find(const std::string& name) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }
  const std::map<std::string, uint32_t>& in_order() const { return in_order_; }

 private:
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  std::map<std::string, uint32_t> in_order_;
};
using NameIndex = CopyOnWrite<NumberedNames>;

// What like trials of like nodes have in common. See gpugate.packed.v1.Layout.
struct TrialLayout {
  struct Place {
    std::vector<uint32_t> gpus;
    NameIndex benchmarks;
  };
  // One measurement.
  struct Slot {
    uint32_t kind = 0;
    uint32_t place = 0;
    uint32_t benchmark = 0;  // In its place's index.
  };

  v1::Trial software;
  std::vector<v1::Measurement> kinds;
  std::vector<Place> places;
  std::vector<Slot> slots;
};

// A trial without its samples, which is many times quicker to read than a whole one.
struct TrialSummary {
  TrialSummary() = default;
  TrialSummary(const TrialSummary&) = delete;
  TrialSummary& operator=(const TrialSummary&) = delete;

  v1::Trial trial;  // With no measurements or loaded files.
  std::shared_ptr<const TrialLayout> layout;
  std::vector<v1::Measurement> places;  // For each of the layout's: one that has only its GPUs.
  std::vector<Attempt> attempts;        // For each of its slots.
  google::protobuf::RepeatedPtrField<v1::Measurement> details;  // That those point to.
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_TRIAL_SUMMARY_H_
