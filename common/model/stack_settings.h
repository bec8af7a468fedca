#ifndef GPUGATE_COMMON_MODEL_STACK_SETTINGS_H_
#define GPUGATE_COMMON_MODEL_STACK_SETTINGS_H_

#include "common/base/environment.h"

namespace gpugate {

// The variables that change how CUDA and its libraries behave, and so are part of a stack.
Environment StackSettings(const Environment& environment);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_STACK_SETTINGS_H_
