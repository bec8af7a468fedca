#include "common/model/revisions.h"

namespace gpugate {
namespace {

// Revision 3 of this benchmark takes the same samples. It only changed the pace exponent.
bool IsQueuedLaunchOfRevision2(const v1::Benchmark& benchmark) {
  return benchmark.revision() == 2 && benchmark.name() == "launch/async";
}

}  // namespace

int RevisionOfSamples(const v1::Benchmark& benchmark) {
  return IsQueuedLaunchOfRevision2(benchmark) ? 3 : benchmark.revision();
}

double PaceCostOf(const Attempt& attempt) {
  constexpr double kExponentOfRevision3 = 0.6;
  if (attempt.pace == 0 || !IsQueuedLaunchOfRevision2(attempt.kind->benchmark()))
    return attempt.pace_cost;
  const double exponent = attempt.kind->conditions().pace_exponent();
  return exponent == 0 ? 0 : attempt.pace_cost * kExponentOfRevision3 / exponent;
}

}  // namespace gpugate
