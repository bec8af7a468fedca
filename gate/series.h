#ifndef GPUGATE_GATE_SERIES_H_
#define GPUGATE_GATE_SERIES_H_

#include <cmath>
#include <cstdint>
#include <memory_resource>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "boost/iterator/transform_iterator.hpp"
#include "common/base/copy_on_write.h"
#include "common/model/suites.h"
#include "common/model/trial_summary.h"
#include "gate/series_observations.h"
#include "gate/statistics.h"

namespace gpugate {

// The mean of a clock's readings. Zero stands for no reading.
class MeanClock {
 public:
  void Add(int megahertz) {
    if (megahertz <= 0) return;
    sum_ += megahertz;
    ++readings_;
  }
  double megahertz() const { return readings_ > 0 ? static_cast<double>(sum_) / readings_ : 0; }

 private:
  uint32_t sum_ = 0;
  uint32_t readings_ = 0;
};

// The state of the GPU over a series.
struct ConditionsSeen {
  MeanClock sm_clock;
  MeanClock counted_sm_clock;
  MeanClock memory_clock;
  int pcie_width = 0;  // The widest, since an idle link may narrow.
};

// One trial's half of a pair.
struct PairHalf {
  uint64_t pair = 0;
  int run = 0;
  double tolerance = 0;       // Zero unless its samples were taken in turns with the other half's.
  std::vector<double> costs;  // Of each sample.

  bool operator==(const PairHalf&) const = default;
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

// What a benchmark with fixed inputs made of them.
struct FingerprintsSeen {
  enum class State : uint8_t { kNone, kSteady, kVarying };

  uint64_t digest = 0;  // The first.
  float error = 0;      // The largest.
  State state = State::kNone;
};

// What most series lack, or have in common with many others.
struct SeriesExtras {
  // Of the first failure; failing that, of a skip.
  v1::Status status = v1::STATUS_OK;
  std::string message;
  std::vector<int> failed_runs;
  std::set<std::string> throttle_reasons;
  std::set<std::string> transports;
  std::vector<PairHalf> halves;

  bool operator==(const SeriesExtras&) const = default;
};

// Every attempt at one benchmark in one place. A fleet has millions, so each is small.
struct Series {
  // `benchmark` must be the attempt's, and outlive the series.
  void Add(const Attempt& attempt, const v1::Benchmark* its_benchmark, int run);

  const v1::Benchmark* benchmark = nullptr;
  // Their costs are those of a host at one standard pace, where the pace was measured.
  SeriesObservations observations;
  HostPace pace;
  ConditionsSeen conditions;
  int attempts = 0;
  int failures = 0;
  FingerprintsSeen fingerprints;
  CopyOnWrite<SeriesExtras> extras;
};

// The series of one place, in the order of their benchmarks' names. Like places share those names.
class SeriesByName {
 public:
  struct ToEntry {
    std::pair<const std::string&, const Series&> operator()(
        const std::pair<const std::string, uint32_t>& name) const {
      return {name.first, (*series)[name.second]};
    }
    const std::pmr::vector<Series>* series = nullptr;
  };

  explicit SeriesByName(std::pmr::memory_resource* memory) : series_(memory) {}

  auto begin() const {
    return boost::make_transform_iterator(names_->in_order().begin(), ToEntry{&series_});
  }
  auto end() const {
    return boost::make_transform_iterator(names_->in_order().end(), ToEntry{&series_});
  }

  // Null if there is none.
  const Series* Find(const std::string& name) const;
  bool HasNamesOf(const SeriesByName& other) const;

  Series& FindOrAdd(const std::string& name);
  // The same, and far quicker where the place has only ever had the benchmarks of `names`, in which
  // this one has the `number`.
  Series& FindOrAdd(const std::string& name, const NameIndex& names, uint32_t number);

 private:
  NameIndex names_;
  std::pmr::vector<Series> series_;
};

// Whether results of the two may be compared.
bool SameRevision(const v1::Benchmark& a, const v1::Benchmark& b);

// Whether both have values, and those may be compared. `before` may be null.
bool WereBothMeasured(const Series* before, const Series& after);

}  // namespace gpugate

#endif  // GPUGATE_GATE_SERIES_H_
