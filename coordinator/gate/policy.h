#ifndef GPUGATE_COORDINATOR_GATE_POLICY_H_
#define GPUGATE_COORDINATOR_GATE_POLICY_H_

namespace gpugate {

// What the operator decides.
struct Policy {
  // Lets host benchmarks alone pass, provided that neither side has a GPU.
  bool allow_no_gpu = false;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_GATE_POLICY_H_
