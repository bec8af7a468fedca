// A waiver excuses a slowdown, a missed floor, a skipped benchmark or worn hardware. It never
// excuses a wrong result, a crash, a hang or a lost GPU.

#ifndef GPUGATE_GATE_WAIVERS_H_
#define GPUGATE_GATE_WAIVERS_H_

#include <string>

#include "gate/pairing.h"
#include "gate/policy.h"

namespace gpugate {

// As a cost. Infinite for a waiver that has none.
double CeilingOf(const v1::Waiver& waiver);

// "Known cost of the new loader (up to 10%, until 2027-01-31)".
std::string ExcuseOf(const v1::Waiver& waiver);

// Gives the cohort and each of its pairs the widest waiver in force. `policy` must outlive it.
void AttachWaivers(const Policy& policy, Cohort& cohort);

// If a waiver covers `remark`, which falls short by the cost `shortfall`, lists it in `verdict` as
// waived and returns true.
bool Waive(const Evidence& evidence, const Policy& policy, const v1::Remark& remark,
           double shortfall, v1::Verdict& verdict);

// Waives benchmarks that are now skipped, and warns of waivers that have ended or have no ceiling.
void FinishWaivers(const Evidence& evidence, const Policy& policy, v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_GATE_WAIVERS_H_
