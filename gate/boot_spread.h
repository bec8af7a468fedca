#ifndef GPUGATE_GATE_BOOT_SPREAD_H_
#define GPUGATE_GATE_BOOT_SPREAD_H_

#include <span>

#include "gate/statistics.h"

namespace gpugate {

// How far the GPUs of one model move between two measurements with nothing wrong, as they do across
// a reboot. It is learnt from their own shifts: chance makes as many faster as slower, and a fault
// only makes them slower.
class BootSpread {
 public:
  BootSpread() = default;
  // Learns nothing from a few GPUs, or from a model that is itself past `limit`.
  BootSpread(std::span<const Estimate> shifts, double limit);

  // The shift that a healthy GPU passes with probability `risk`. Zero if nothing was learnt.
  double Reach(double risk) const;

  // Of one GPU's shift, beyond the noise of its trials.
  double variance() const { return spread_.variance; }

 private:
  Estimate spread_;          // Round the model's own shift.
  double mirror_image_ = 0;  // Of the GPUs that got much faster, if as many did as got much slower.
};

}  // namespace gpugate

#endif  // GPUGATE_GATE_BOOT_SPREAD_H_
