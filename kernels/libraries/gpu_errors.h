// Tells a GPU's faults from the errors that healthy ones have too.

#ifndef GPUGATE_KERNELS_LIBRARIES_GPU_ERRORS_H_
#define GPUGATE_KERNELS_LIBRARIES_GPU_ERRORS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "gpugate/runner/v1/runner.pb.h"

namespace gpugate {

// Errors of one kind, as the driver counts them.
struct ErrorCounter {
  uint64_t count = 0;
  // For those that the hardware corrects: how many a second are a fault. Otherwise any one is.
  double faulty_rate = 0;
};
// By what they count, such as "corrected ECC errors".
using ErrorCounters = std::map<std::string, ErrorCounter>;

// DCGM's health watch has the same limit.
inline constexpr double kFaultyLinkErrorRate = 100;
// A worn cell errs now and then for years. A rate like this one costs bandwidth.
inline constexpr double kFaultyMemoryErrorRate = 10;

// Adds what is new in `now` to the errors of `source`. Corrected ones are counted, and are errors
// of "SOURCE/corrected" or warnings, by their rate.
void NoteGrowth(const std::string& source, const ErrorCounters& before, const ErrorCounters& now,
                absl::Duration elapsed, runner::v1::GpuReading& reading);

void NoteXids(const std::set<uint64_t>& xids, runner::v1::GpuReading& reading);

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_GPU_ERRORS_H_
