#ifndef GPUGATE_GATE_POLICY_H_
#define GPUGATE_GATE_POLICY_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "gate/evidence.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// What a verdict depends on besides the trials.
struct Policy {
  v1::Policy rules;
  absl::Time now;  // For the expiry of waivers.
  // Lets host benchmarks alone pass, provided that neither side has a GPU.
  bool allow_no_gpu = false;
  // For a node that has no baseline yet: doubles the tolerances against its model's baseline.
  // Healthy GPUs differ by a whole tolerance, so with few others to compare with, none would pass.
  bool admitting = false;
};

bool Matches(const v1::Target& target, const std::string& benchmark, const std::string& model,
             const std::string& node);
inline bool Matches(const v1::Target& target, const std::string& benchmark,
                    const v1::Subject& subject) {
  return Matches(target, benchmark, subject.model(), subject.node());
}

// The one that the operator chose, if there is one.
std::optional<double> ChosenTolerance(const Policy& policy, const std::string& benchmark,
                                      const std::string& model);
double ToleranceFor(const Policy& policy, const v1::Benchmark& baseline, const std::string& model);

// Applies floors, requirements and least coverage to a verdict that is otherwise complete,
// and notes each rule that matches nothing.
void ApplyPolicy(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_POLICY_H_
