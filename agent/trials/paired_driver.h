#ifndef GPUGATE_AGENT_TRIALS_PAIRED_DRIVER_H_
#define GPUGATE_AGENT_TRIALS_PAIRED_DRIVER_H_

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/trials/trial_driver.h"

namespace gpugate {

// Makes the trials of two stacks in pairs. If the two do not fit on the GPUs together, they take
// turns by process from then on, and their trials say so.
class PairedDriver {
 public:
  // The drivers must outlive this, and have one plan.
  PairedDriver(TrialDriver& first, TrialDriver& second) : drivers_{&first, &second} {}

  // Returns the first stack's trial and the second's.
  absl::StatusOr<std::vector<v1::Trial>> RunPair();

 private:
  absl::StatusOr<std::vector<v1::Trial>> RunOneAfterTheOther();

  std::array<TrialDriver*, 2> drivers_;
  bool fit_together_ = true;
  bool second_leads_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_PAIRED_DRIVER_H_
