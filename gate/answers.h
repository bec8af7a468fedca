// Whether workloads still compute what they did.

#ifndef GPUGATE_GATE_ANSWERS_H_
#define GPUGATE_GATE_ANSWERS_H_

#include <optional>
#include <string>

#include "gate/evidence.h"
#include "gate/policy.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Compares each output with the baseline's, and with those of like GPUs. One that is different
// fails the gate.
void JudgeAnswers(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

// The error that the policy allows an output, as a fraction of its size. Zero if it does not say.
double AllowedError(const Policy& policy, const std::string& benchmark, const std::string& model);

// How far the policy lets a metric such as a loss move, if it says.
std::optional<double> AllowedDifference(const Policy& policy, const std::string& benchmark,
                                        const std::string& model);

}  // namespace gpugate

#endif  // GPUGATE_GATE_ANSWERS_H_
