#ifndef GPUGATE_FORMATS_REPORTS_RESULTS_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_RESULTS_TEXT_H_

#include <span>
#include <string>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// For a terminal: what was measured, each benchmark's median for each GPU model, and what failed or
// was skipped.
std::string ResultsText(std::span<const v1::Trial> trials);

// A line saying that no GPU was measured, or nothing if one was.
std::string NoGpuNotice(std::span<const v1::Trial> trials);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_RESULTS_TEXT_H_
