#ifndef GPUGATE_COORDINATOR_VERDICTS_FIRST_BASELINE_H_
#define GPUGATE_COORDINATOR_VERDICTS_FIRST_BASELINE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/verdicts/evidence_loader.h"

namespace gpugate {

// Decides whether a run becomes a node's first baseline for its suite, with no person asked. It
// does unless it fails, against the node's other baselines too, or its stack has failed on the node
// before. It must also pass against other nodes of its model if a person has accepted a baseline
// for those, or if the stack has failed on any node.
class FirstBaseline {
 public:
  // Nothing if the node has a baseline for the run's suite.
  static absl::StatusOr<std::optional<FirstBaseline>> IfWanted(const Selectors& selectors,
                                                               const GateScope& scope, Store& store,
                                                               const Registry& registry);

  // What the run is to be judged against.
  EvidenceLoader::Options loading() const;

  // Stands in the way of a pass if the stack has failed on the node.
  void AddObjection(Evidence& evidence) const;

  // Given the run's verdict in `response`. One that was needed only to look for faults is dropped.
  absl::Status RecordIfSound(Store& store, const Actor& actor, v1::GateResponse& response) const;

 private:
  v1::AcceptBaselineRequest accept_;
  std::string node_;
  std::string suite_;
  int failed_verdict_ = 0;
  bool must_pass_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_VERDICTS_FIRST_BASELINE_H_
