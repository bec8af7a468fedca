#include "agent/trials/paired_driver.h"

#include <algorithm>
#include <limits>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "common/model/results.h"

namespace gpugate {
namespace {

// The errors of an attempt that was given up may be the other stack's doing. Its faults are its
// own.
void KeepFaults(const v1::Trial& attempt, v1::Trial& trial) {
  for (const v1::Measurement& measurement : attempt.measurements()) {
    const bool may_be_crowding = measurement.status() == v1::STATUS_ERROR &&
                                 !measurement.benchmark().name().starts_with("health/");
    if (IsFailure(measurement.status()) && !may_be_crowding)
      *trial.add_measurements() = measurement;
  }
}

}  // namespace

absl::StatusOr<std::vector<v1::Trial>> PairedDriver::RunPair() {
  std::vector<v1::Trial> trials;
  if (fit_together_) {
    ASSIGN_OR_RETURN(trials, TrialDriver::RunTogether(drivers_));
    fit_together_ = std::ranges::none_of(drivers_, &TrialDriver::was_crowded);
  }
  if (!fit_together_) {
    const std::vector<v1::Trial> attempts = trials;
    ASSIGN_OR_RETURN(trials, RunOneAfterTheOther());
    for (size_t i = 0; i < attempts.size(); ++i) KeepFaults(attempts[i], trials[i]);
  }
  absl::BitGen random;
  const auto pair = absl::Uniform<uint64_t>(random, 1, std::numeric_limits<uint64_t>::max());
  for (v1::Trial& trial : trials) trial.set_pair(pair);
  return trials;
}

// In the order ABBA, so that a steady drift affects both alike.
absl::StatusOr<std::vector<v1::Trial>> PairedDriver::RunOneAfterTheOther() {
  std::vector<v1::Trial> trials(2);
  for (const size_t i : second_leads_ ? std::array{1, 0} : std::array{0, 1}) {
    ASSIGN_OR_RETURN(trials[i], drivers_.at(i)->RunTrial());
    trials[i].add_notes(
        "The two stacks did not fit on the GPU together, so they took turns by process, and the "
        "wider "
        "tolerances of unpaired runs apply.");
  }
  second_leads_ = !second_leads_;
  return trials;
}

}  // namespace gpugate
