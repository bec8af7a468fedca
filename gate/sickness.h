#ifndef GPUGATE_GATE_SICKNESS_H_
#define GPUGATE_GATE_SICKNESS_H_

#include <map>
#include <string>

#include "gate/policy.h"
#include "gate/side.h"

namespace gpugate {

// The nodes with a GPU that is far slower `now` than in its `accepted` baseline, and than the other
// GPUs of its model are now, each with its worst result in words. A fresh baseline would take such
// a GPU's pace for normal. A fleet that has slowed as a whole has none.
std::map<std::string, std::string> FindSickGpus(const Side& accepted, const Side& now,
                                                const Policy& policy);

}  // namespace gpugate

#endif  // GPUGATE_GATE_SICKNESS_H_
