#ifndef GPUGATE_TESTS_SUPPORT_REBOOT_CASES_H_
#define GPUGATE_TESTS_SUPPORT_REBOOT_CASES_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/support/gate_simulation.h"
#include "tests/support/rebooted_fleet.h"

namespace gpugate {

// A row of the accuracy table for the full suite.
struct RebootCase {
  std::string name;
  RebootedFleet fleet;  // Without its size, its seed and the benchmark to slow.
  // Whether a verdict says what it has to, given the slowed benchmark.
  std::function<bool(const v1::Verdict&, const std::string& slowed)> says_so;
};

// Unchanged with a shift of 0.5%, at the lower clock level and with a shift of 1%; then a slower
// model, a slower GPU, every fifth trial slow, and one stray trial.
std::vector<RebootCase> RebootCases();

struct RebootTally : Tally {
  int said_so = 0;
};

RebootTally TallyCase(const RebootCase& row, int nodes, int gates);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_REBOOT_CASES_H_
