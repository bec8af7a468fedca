#ifndef GPUGATE_GATE_EXPECTATIONS_H_
#define GPUGATE_GATE_EXPECTATIONS_H_

#include <span>
#include <string>

#include "gate/run_summary.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Holds one node's run against the limits of its own hardware and the table of gpu_models.h. What
// falls short is a failure in `verdict`, whose qualification lists each model's lowest results.
void CheckExpectedRates(const SummarisedRun& run, v1::Verdict& verdict);

// The same for each GPU's power limit, PCIe link and NVLinks. What GPUs of its model on the other
// nodes of `fleet` have comes before the table, since a site may have chosen it.
void CheckExpectedHardware(const SummarisedRun& run, std::span<const SummarisedRun> fleet,
                           v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_EXPECTATIONS_H_
