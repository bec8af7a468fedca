#ifndef GPUGATE_AGENT_TRIALS_TURNS_H_
#define GPUGATE_AGENT_TRIALS_TURNS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "agent/trials/runner_process.h"

namespace gpugate {

// The calls that one stack's runners answer at the same time.
struct Batch {
  std::vector<RunnerProcess::Call> calls;
  RunnerProcess::Coupling coupling = RunnerProcess::Coupling::kIndependent;
  RunnerOptions options;
  std::vector<runner::v1::Response> responses;  // One for each call, as AskAll gives them.
};

// Fills in the responses. Several batches set up and verify at once, but take turns at whatever is
// timed: in a new random order each round, and on the same cores. The only error is Cancelled.
absl::Status AskInTurns(std::span<Batch> batches);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_TURNS_H_
