// Inline SVG. Colours come from the page's classes "before", "after", "limit" and "axis".

#ifndef GPUGATE_FORMATS_REPORTS_PLOTS_H_
#define GPUGATE_FORMATS_REPORTS_PLOTS_H_

#include <string>
#include <vector>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// Each trial of both sides as a dot, against the tolerance.
std::string BeforeAndAfterPlot(const v1::Comparison& comparison);

struct SizeCurve {
  std::string title;
  std::string svg;
};

// Time against message size, for each collective and group that has several sizes.
std::vector<SizeCurve> NcclSizeCurves(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_PLOTS_H_
