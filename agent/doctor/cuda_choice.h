// Decides which CUDA release and which wheels a stack should have. Every fix that installs one asks
// here, so that no two of them aim at different versions.

#ifndef GPUGATE_AGENT_DOCTOR_CUDA_CHOICE_H_
#define GPUGATE_AGENT_DOCTOR_CUDA_CHOICE_H_

#include <string>

#include "agent/doctor/check.h"

namespace gpugate {

// Whether the chosen driver runs a CUDA release, and the release targets every GPU.
bool SuitsNode(const CheckContext& context, const DottedVersion& cuda);

// The toolkit's release if that suits the node, or else the nearest one that does.
DottedVersion ChooseCuda(const CheckContext& context);

// Brings the stack to the chosen release. If it has that release, the driver is what must change.
std::string HowToGetChosenCuda(const CheckContext& context);

// Whether a framework has no code for a GPU.
bool LacksCodeFor(const v1::Framework& framework, const DottedVersion& compute_capability);

// Whether a framework's build cannot run on this node with any CUDA runtime.
bool MustBeReplaced(const CheckContext& context, const v1::Framework& framework);

// Replaces a framework with its build for `cuda`.
std::string HowToReplace(const CheckContext& context, const v1::Framework& framework,
                         const DottedVersion& cuda);

// A wheel's name without its CUDA version, such as "nccl" for nvidia-nccl-cu12.
std::string WheelFamily(const std::string& wheel);

// The oldest version that a requirement accepts. Unknown if it has no lower bound.
DottedVersion LowerBound(const v1::WheelRequirement& requirement);

// The requirement to follow among those on `wheel`, and on any wheel that shares files with it. A
// framework's comes first, and then the newest. Null if no package requires one of them.
const v1::WheelRequirement* LeadingRequirement(const CheckContext& context,
                                               const std::string& wheel);

// Installs what the leading requirement asks for, or else `wheel`, after removing the wheels that
// share files with it.
std::string HowToInstallWheel(const CheckContext& context, const std::string& wheel);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_CUDA_CHOICE_H_
