// Lays out plots for templates/plot.html. In all of them, slower is up, for a rate as for a time.

#ifndef GPUGATE_FORMATS_REPORTS_PLOTS_H_
#define GPUGATE_FORMATS_REPORTS_PLOTS_H_

#include <vector>

#include "gpugate/v1/verdict.pb.h"
#include "nlohmann/json.hpp"

namespace gpugate {

// Each trial of both sides as a dot, against the tolerance.
nlohmann::json BeforeAndAfterPlot(const v1::Comparison& comparison);

// A plot against message size for each collective and group that has several sizes.
std::vector<nlohmann::json> NcclSizeCurves(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_PLOTS_H_
