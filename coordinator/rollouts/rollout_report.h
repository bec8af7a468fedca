#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPORT_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPORT_H_

#include <map>
#include <set>
#include <vector>

#include "gpugate/v1/rollout.pb.h"

namespace gpugate {

using VerdictsById = std::map<int, v1::Verdict>;

// The verdicts on which its nodes passed, and the one that stopped it.
std::set<int> VerdictsToReport(const v1::Rollout& rollout);

// Those verdicts as one, with the rollout's outcome. Of the results that agree but for their batch,
// it keeps the worst. What became of the nodes leads its caveats.
v1::Verdict RolloutReport(const v1::Rollout& rollout, const VerdictsById& verdicts);

// The waivers that excused something, each limited to the rollout's driver unless it names a stack.
std::vector<v1::Waiver> UsedWaivers(const v1::Rollout& rollout, const VerdictsById& verdicts);

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPORT_H_
