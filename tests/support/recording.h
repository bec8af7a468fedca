#ifndef GPUGATE_TESTS_SUPPORT_RECORDING_H_
#define GPUGATE_TESTS_SUPPORT_RECORDING_H_

#include <string>
#include <vector>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// The trials of a file in tests/data/trials, named like "h200-a/unchanged", in the order they ran.
std::vector<v1::Trial> LoadRecording(const std::string& name);

// Makes every sample of `measurement` take `fraction` more time.
void SlowDown(v1::Measurement& measurement, double fraction);

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_RECORDING_H_
