#ifndef GPUGATE_AGENT_DOCTOR_DOCTOR_H_
#define GPUGATE_AGENT_DOCTOR_DOCTOR_H_

#include <vector>

#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// Fills in the findings of every stack, errors first. Reads nothing but `inventory`.
void Diagnose(v1::Inventory& inventory);

std::vector<v1::Finding> ErrorsOf(const v1::InstalledStack& stack);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_DOCTOR_H_
