// A stray is a trial that is far slower than the baseline. A trimmed mean does not see it, so it
// is counted apart.

#ifndef GPUGATE_GATE_STRAYS_H_
#define GPUGATE_GATE_STRAYS_H_

#include <cstddef>
#include <span>

#include "gate/statistics.h"

namespace gpugate {

struct StrayCount {
  int strays = 0;
  int trials = 0;

  StrayCount& operator+=(const StrayCount& other);
  double rate() const { return trials > 0 ? strays / static_cast<double>(trials) : 0; }
};

// The cost above which a trial is a stray: well past `limit`, and far outside the noise of a
// baseline whose cost is `usual`, from `trials` trials.
double StrayThreshold(const Estimate& usual, size_t trials, double limit);

StrayCount CountStrays(std::span<const Observation> observations, double threshold);

// One GPU's strays, over every look.
struct StrayRecord {
  void Add(const StrayCount& look);

  StrayCount total;
  int looks = 0;
  bool in_last_look = false;
};

// Tells which strays of one benchmark on one GPU model stand in the way of a pass.
class StrayRule {
 public:
  StrayRule() = default;
  // The counts are over all of the `gpus`, and the candidate's is of its first look.
  StrayRule(const StrayCount& baseline, const StrayCount& candidate, size_t gpus);

  // Whether they are too many to be put down to chance.
  bool IsIntermittent(const StrayRecord& gpu) const;
  // Whether it takes another look to tell.
  bool NeedsAnotherLook(const StrayRecord& gpu) const;

 private:
  bool was_steady_ = false;  // So few strayed in the baseline that chance will not last four looks.
  bool has_risen_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_STRAYS_H_
