#ifndef GPUGATE_AGENT_DAEMON_STACK_UNDER_TEST_H_
#define GPUGATE_AGENT_DAEMON_STACK_UNDER_TEST_H_

#include <string>

#include "absl/status/statusor.h"
#include "agent/inventory/stacks.h"
#include "agent/trials/trial_driver.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// This machine's inventory, with its findings.
absl::StatusOr<v1::Inventory> ExamineNode(const RunnerOptions& runner,
                                          const std::vector<StackConfig>& configs);

// Readies a driver whose runners load the named stack, and whose trials carry that stack's doctor
// errors.
absl::StatusOr<TrialDriver> PrepareTrials(const v1::Inventory& inventory, const std::string& stack,
                                          RunnerOptions runner, TrialPlan plan);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DAEMON_STACK_UNDER_TEST_H_
