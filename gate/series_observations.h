#ifndef GPUGATE_GATE_SERIES_OBSERVATIONS_H_
#define GPUGATE_GATE_SERIES_OBSERVATIONS_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/base/copy_on_write.h"
#include "common/model/suites.h"
#include "gate/statistics.h"

namespace gpugate {

// The trials of one series, in order. They are most of a large gate's memory, so the usual case of
// one run of the default length is kept without repeating the run, and with each cost as its
// difference from the first.
class SeriesObservations {
 public:
  using List = absl::InlinedVector<Observation, kDefaultTrials>;

  void Add(const Observation& trial) {
    if (packed_ == 0) {
      run_ = trial.run;
      first_cost_ = trial.cost;
    }
    // Below this, a float's error is far under that of six digits.
    constexpr double kLargestDifference = 1;
    const double difference = trial.cost - first_cost_;
    const bool is_near = std::abs(difference) < kLargestDifference;
    if (packed_ == kDefaultTrials || trial.run != run_ || !is_near ||
        !std::in_range<uint16_t>(trial.counted_clock_mhz) || !rest_.IsSharedWith({})) {
      rest_.Mutable().push_back(trial);
      return;
    }
    differences_[packed_] = static_cast<float>(difference);
    clocks_[packed_++] = static_cast<uint16_t>(trial.counted_clock_mhz);
  }

  size_t size() const { return packed_ + rest_->size(); }
  bool empty() const { return size() == 0; }

  List All() const {
    List all(packed_);
    for (size_t i = 0; i < packed_; ++i) all[i] = {run_, clocks_[i], first_cost_ + differences_[i]};
    all.insert(all.end(), rest_->begin(), rest_->end());
    return all;
  }

 private:
  int run_ = 0;
  uint32_t packed_ = 0;
  CopyOnWrite<std::vector<Observation>> rest_;
  double first_cost_ = 0;
  std::array<float, kDefaultTrials> differences_ = {};
  std::array<uint16_t, kDefaultTrials> clocks_ = {};
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_SERIES_OBSERVATIONS_H_
