#ifndef GPUGATE_GATE_QUALIFICATION_H_
#define GPUGATE_GATE_QUALIFICATION_H_

#include <vector>

#include "gate/evidence.h"
#include "gate/run_summary.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// What is known of nodes that are to be accepted.
struct QualificationEvidence {
  v1::Run suite_run;  // Its nodes are the ones that are judged.
  v1::Run soak_run;
  v1::Run links_run;  // May be empty.
  // The trials of the first two, as the candidate.
  Evidence trials;
  // The summaries of those, and the latest of every other node.
  std::vector<SummarisedRun> fleet;
};

// A node is accepted if it finished every run with no fault, is not slower than its peers, and
// reaches what its model should. It needs either peers or an entry in the table of models.
v1::Verdict JudgeQualification(const QualificationEvidence& evidence);

}  // namespace gpugate

#endif  // GPUGATE_GATE_QUALIFICATION_H_
