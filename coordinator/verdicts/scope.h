#ifndef GPUGATE_COORDINATOR_VERDICTS_SCOPE_H_
#define GPUGATE_COORDINATOR_VERDICTS_SCOPE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selectors.h"
#include "coordinator/fleet/registry.h"
#include "coordinator/store/store.h"

namespace gpugate {

// The two sides of a gate.
struct Selectors {
  static absl::StatusOr<Selectors> Parse(const v1::GateRequest& request);

  // Whether the gate is about the nodes as they are now, and not about runs that it names.
  bool IsAboutThePresent() const;
  // Whether faults of other runs on the candidate's stack count.
  bool Remembers() const { return !(baseline.IsBareRun() && candidate.IsBareRun()); }

  TrialSelector baseline;
  TrialSelector candidate;
};

// The nodes that a gate is about. They come from the request and the baseline, and never from what
// happened to answer.
struct GateScope {
  std::vector<v1::Node> nodes;      // By name. Each must have a candidate if it has a baseline.
  std::set<std::string> asked_for;  // These must have one in any case.
  bool other_machines = false;      // See Evidence.
};

absl::StatusOr<GateScope> FindScope(const v1::GateRequest& request, const Selectors& selectors,
                                    Store& store, const Registry& registry);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_SCOPE_H_
