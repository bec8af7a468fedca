// Groups the shifts in a fleet's results, and tells from who got what, and when, what caused them.

#ifndef GPUGATE_GATE_CAUSES_H_
#define GPUGATE_GATE_CAUSES_H_

#include <deque>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/base/period.h"
#include "gate/lineage.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// One benchmark that moved in one place.
struct Shift {
  v1::ResultChange::Kind kind = v1::ResultChange::KIND_STEP;
  const Lineage* lineage = nullptr;
  // Positions in the lineage: the series' last run before it, and its first that shows it.
  int last_before = 0;
  int first = 0;
  bool is_latest = false;  // No later run has the series.
  std::string gpu;         // If the place is one GPU.
  const v1::Benchmark* benchmark = nullptr;
  double before = 0;  // Costs.
  double after = 0;
};

// Adds the changes in `period` to `response`, and the changes of stack that are cleared. `shifts`
// holds earlier ones too, since they bear on the causes. `unexercised` are the libraries that
// no series uses.
void ExplainShifts(std::span<const Shift> shifts, const std::deque<Lineage>& lineages,
                   const std::set<std::string>& unexercised, const Period& period,
                   v1::FindChangesResponse& response);

}  // namespace gpugate

#endif  // GPUGATE_GATE_CAUSES_H_
