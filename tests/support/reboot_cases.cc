#include "tests/support/reboot_cases.h"

#include <algorithm>
#include <utility>

#include "tests/support/verdicts.h"

namespace gpugate {
namespace {

using Result = RebootedFleet::Result;

bool Anything(const v1::Verdict& /*verdict*/, const std::string& /*slowed*/) { return true; }

bool StatesWhatItCouldSee(const v1::Verdict& verdict, const std::string& /*slowed*/) {
  return std::ranges::count(verdict.caveats(), "smallest_visible", &v1::Remark::kind) > 0;
}

bool NamesTheRegression(const v1::Verdict& verdict, const std::string& slowed) {
  return Regressed(verdict) == std::set{slowed};
}

bool NamesItIntermittent(const v1::Verdict& verdict, const std::string& slowed) {
  return std::ranges::any_of(verdict.comparisons(), [&](const v1::Comparison& one) {
    return one.intermittent() && one.benchmark().name() == slowed && one.stray_trials() > 0;
  });
}

bool ListsTheStray(const v1::Verdict& verdict, const std::string& slowed) {
  return std::ranges::count(Summarise(verdict.not_covered()), "stray_trial 3 GPU-3-5 " + slowed) ==
         1;
}

RebootedFleet Slowed(double boot_shift, std::function<double(const Result&)> slowdown) {
  return {.boot_shift = boot_shift, .slowdown = std::move(slowdown)};
}

}  // namespace

std::vector<RebootCase> RebootCases() {
  return {
      {"nothing changed, shift of 0.5%", {.boot_shift = 0.005}, Anything},
      {"nothing changed, 2% of GPUs at the lower clock", {.at_lower_clock = 0.02}, Anything},
      {"nothing changed, shift of 1%", {.boot_shift = 0.01}, StatesWhatItCouldSee},
      {"a model 6% slower", Slowed(0.005, [](const Result&) { return 0.06; }), NamesTheRegression},
      {"one GPU 10% slower",
       Slowed(0.005, [](const Result& at) { return at.node == 3 && at.gpu == 5 ? 0.1 : 0; }),
       NamesTheRegression},
      {"every fifth trial of one node 1.5 times slower",
       Slowed(0.005, [](const Result& at) { return at.node == 3 && at.trial % 5 == 0 ? 0.5 : 0; }),
       NamesItIntermittent},
      {"one stray trial on one GPU",
       Slowed(
           0.005,
           [](const Result& at) { return at.node == 3 && at.gpu == 5 && at.trial == 4 ? 2 : 0; }),
       ListsTheStray}};
}

RebootTally TallyCase(const RebootCase& row, int nodes, int gates) {
  RebootTally tally;
  RebootedFleet fleet = row.fleet;
  fleet.nodes = nodes;
  for (fleet.seed = 0; std::cmp_less(fleet.seed, gates); ++fleet.seed) {
    if (fleet.slowdown) fleet.slowed = SteadyBenchmark(fleet.seed);
    const v1::Verdict verdict = JudgeAcrossReboot(fleet);
    tally.Add(verdict);
    tally.said_so += row.says_so(verdict, fleet.slowed) ? 1 : 0;
  }
  return tally;
}

}  // namespace gpugate
