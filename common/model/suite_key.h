#ifndef GPUGATE_COMMON_MODEL_SUITE_KEY_H_
#define GPUGATE_COMMON_MODEL_SUITE_KEY_H_

#include <string>
#include <string_view>

#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// What a run's baselines are kept under: its suite, and whatever makes it measure something else,
// as in "nccl, by pairs".
std::string SuiteKey(const v1::RunSpec& spec);

// Whether the run of this key was given settings of its own, with --env.
bool HasOwnSettings(std::string_view suite_key);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_SUITE_KEY_H_
